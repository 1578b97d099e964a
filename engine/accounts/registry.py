"""The account registry. Passwords are stored as scrypt hashes."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache

from werkzeug.security import check_password_hash, generate_password_hash

from boldtile.engine.accounts import archives
from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import InputError
from boldtile.engine.storage import atomic_files
from boldtile.engine.workspace.store import LOCAL_USER, Item, Workspace

MIN_PASSWORD_LENGTH = 10


@dataclass(frozen=True)
class Account:
    name: str
    password_hash: str
    administrator: bool
    stamp: str
    """Embedded in every session id. Changing it, as a password change does, invalidates all sessions."""


@cache
def _get_dummy_password_hash() -> str:
    return generate_password_hash(secrets.token_hex())


def _hash_password(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise InputError(f"A password needs at least {MIN_PASSWORD_LENGTH} characters.")
    return generate_password_hash(password)


class Accounts:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.path = workspace.ensure_directory("server") / "accounts.json"

    def load_all(self) -> dict[str, Account]:
        records = atomic_files.read_json(self.path) if self.path.exists() else []
        return {record["name"]: Account(**record) for record in records}

    @contextmanager
    def _edit_accounts(self, name: str, exists: bool) -> Iterator[dict[str, Account]]:
        with self.workspace.get_lock("accounts"):
            accounts = self.load_all()
            if (name in accounts) != exists:
                raise InputError(f"There is {'no' if exists else 'already an'} account named {name}.")
            yield accounts
            atomic_files.write_json(self.path, list(accounts.values()))

    def add(self, name: str, password: str, administrator: bool = False) -> None:
        """Create an empty account. The first account is an administrator regardless of `administrator`.

        Existing data under `name` are archived, unless `name` is `LOCAL_USER`.
        """
        space = self.workspace.get_space(name)
        with self._edit_accounts(name, exists=False) as accounts:
            is_administrator = administrator or not accounts
            accounts[name] = Account(name, _hash_password(password), is_administrator, secrets.token_hex(8))
            if name != LOCAL_USER:
                archives.create_archive(space)

    def set_password(self, name: str, password: str) -> None:
        with self._edit_accounts(name, exists=True) as accounts:
            accounts[name] = replace(accounts[name], password_hash=_hash_password(password), stamp=secrets.token_hex(8))

    def remove(self, name: str, delete_data: bool = False) -> list[Item]:
        """Remove an account with its sessions, jobs, links and shares; archive or delete its data.

        If `name` has no account, this applies to the data under that user or archive name. Returns the deleted items.
        """
        if has_account := name in self.load_all():
            with self._edit_accounts(name, exists=True) as accounts:
                del accounts[name]
        new_archive = archives.create_archive(self.workspace.get_space(name)) if "~" not in name else None
        targets = list(filter(None, [new_archive])) if has_account else archives.list_archives(self.workspace, name)
        if not (has_account or new_archive or (targets and delete_data)):
            raise InputError(f"There is no account named {name}{', and no data under that name' * delete_data}.")
        return [item for archive in targets if delete_data for item in archives.delete_archive(archive)]

    def restore_data(self, name: str) -> list[Item]:
        """Move the items of the archive `name` (a user name or an archive name) back to its user.

        Returns the items that stay in the archive because the user already has items with their ids.
        """
        if not (matches := archives.list_archives(self.workspace, name)):
            raise InputError(f"There is no archive of {name}. `boldtile user list --removed` lists the archives.")
        if len(matches) > 1:
            raise InputError(f"{name} has several archives. Give one of: {', '.join(match.user for match in matches)}.")
        user_name = archives.get_user_name(name)
        if user_name not in (LOCAL_USER, *self.load_all()) and not get_config().user_header:
            raise InputError(f"There is no account named {user_name}. Add it first.")
        return archives.restore_archive(matches[0], self.workspace.get_space(user_name))

    def authenticate(self, name: str, password: str) -> Account | None:
        """Return the account if `password` is correct. An unknown `name` takes as long as a wrong password."""
        account = self.load_all().get(name)
        password_hash = account.password_hash if account else _get_dummy_password_hash()
        return account if check_password_hash(password_hash, password) else None
