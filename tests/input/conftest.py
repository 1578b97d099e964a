import pytest


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text or bytes to `tmp_path / name` and returns that path."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
