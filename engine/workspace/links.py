"""Read-only links. Each stores one rendered page, so it can expose nothing else, and only the hash of its token."""

import hashlib
import secrets
import time
from pathlib import Path

from boldtile.engine.core.errors import InputError
from boldtile.engine.storage import atomic_files
from boldtile.engine.workspace.store import Item, UserWorkspace, Workspace

MAX_DAYS = 90


def _hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()[:40]


def create_link(space: UserWorkspace, presentation_id: str, page_html: str, days: float) -> str:
    """Return the new link's token. Deleting or unsharing any source of the presentation revokes the link."""
    if not 0 < days <= MAX_DAYS:
        raise InputError(f"A link's lifetime must be more than 0 and at most {MAX_DAYS} days.")
    presentation, content = space.get_owned_item("presentation", presentation_id), page_html.encode()
    if not space.workspace.has_source_access(presentation):
        raise InputError("No link was created: these slides contain data that its owner no longer shares.")
    space.check_disk_quota(len(content))
    token, expires = secrets.token_urlsafe(32), time.time() + days * 86_400
    parents = [("presentation", presentation.id)]
    with space.create_item("link", _hash_token(token), "Link", parents, expires=expires) as directory:
        atomic_files.write_bytes(directory / "page.html", content)
    return token


def is_valid(workspace: Workspace, link: Item) -> bool:
    return time.time() < link.meta["expires"] and workspace.has_source_access(link)


def find_page_path(workspace: Workspace, token: str) -> Path | None:
    for space in workspace.list_spaces():
        if (link := space.find_item("link", _hash_token(token))) and is_valid(workspace, link):
            return link.directory / "page.html"
    return None


def list_revocable_links(space: UserWorkspace) -> list[tuple[Item, Item]]:
    """Return the valid links that the user created or that contain the user's data, newest first.

    Each is paired with its nearest source that the user owns, whose name exposes no other user's data.
    """
    workspace = space.workspace
    # Another user's link to this user's data is valid only while this user shares an item.
    creators = workspace.list_spaces() if space.list_shared_items() else [space]
    revocable_links = []
    for link in (link for creator in creators for link in creator.list_items("link", shared=False)):
        sources = (source for _, _, source in workspace.iterate_sources(link))
        owned_source = next((source for source in sources if source and source.owner == space.user), None)
        if owned_source and is_valid(workspace, link):
            revocable_links.append((link, owned_source))
    return sorted(revocable_links, key=lambda pair: -pair[0].created)


def revoke_link(space: UserWorkspace, link_id: str) -> None:
    """Delete `link_id` if it is one of `list_revocable_links(space)`."""
    for link, _ in list_revocable_links(space):
        if link.id == link_id:
            space.workspace.remove_directory(link.directory)
