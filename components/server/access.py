"""The current user. `get_space()` is the only path from a request to stored data."""

from dataclasses import dataclass
from functools import cache

from flask import abort
from flask_login import UserMixin, current_user

from boldtile.engine.core.config import get_config
from boldtile.engine.workspace.store import LOCAL_USER, UserWorkspace, Workspace


@dataclass(eq=False)
class User(UserMixin):
    name: str
    administrator: bool
    stamp: str = ""
    """Empty for a user authenticated by a proxy."""

    def get_id(self) -> str:
        return f"{self.stamp}:{self.name}"


@cache
def get_workspace() -> Workspace:
    return Workspace()


def get_current_user() -> User:
    if not get_config().accounts:
        return User(LOCAL_USER, administrator=True)
    if not current_user.is_authenticated:
        abort(401)
    return current_user._get_current_object()


def get_space() -> UserWorkspace:
    return get_workspace().get_space(get_current_user().name)
