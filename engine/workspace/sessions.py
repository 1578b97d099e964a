"""Server-side session registry. A signed cookie is valid only while its session is registered here."""

import hashlib
import secrets
from datetime import timedelta
from pathlib import Path

from boldtile.engine.workspace.store import Workspace

LIFETIME = timedelta(days=7)


def _get_marker_path(workspace: Workspace, token: str) -> Path:
    """The marker is an empty file, so that signing in needs no free disk block."""
    return workspace.root / "server" / "sessions" / hashlib.sha256(token.encode()).hexdigest()


def create_session(workspace: Workspace) -> str:
    """Register a session and return its token."""
    token = secrets.token_urlsafe(24)
    workspace.ensure_directory("server", "sessions")
    _get_marker_path(workspace, token).touch()
    return token


def is_registered(workspace: Workspace, token: str) -> bool:
    return _get_marker_path(workspace, token).exists()


def delete_session(workspace: Workspace, token: str) -> None:
    _get_marker_path(workspace, token).unlink(missing_ok=True)


def list_marker_paths(workspace: Workspace) -> list[Path]:
    """Return the marker file of each session. Its modification time is the session's start time."""
    return list(workspace.root.glob("server/sessions/*"))
