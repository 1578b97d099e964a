"""Upload files through the same functions as the browser's requests."""

import io

from boldtile.engine.workspace import uploads


def upload_files(space, contents):
    if not isinstance(contents, dict):
        contents = {path.name: path.read_bytes() for path in contents}
    contents = {name: content.encode() if isinstance(content, str) else content for name, content in contents.items()}
    id = uploads.create_upload(space, [{"path": name, "size": len(content)} for name, content in contents.items()])
    for index, content in enumerate(contents.values()):
        uploads.append_chunk(space, id, index, 0, io.BytesIO(content))
    return id
