"""Settings of an installation. Each comes from the environment, as BOLDTILE_ and its name in capitals."""

import os
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from boldtile.engine.core.errors import InputError
from boldtile.engine.core.parameters import Parameters, make_field

CACHE = Path(os.environ.get("BOLDTILE_CACHE") or user_cache_path("boldtile"))
"""Compiled kernels and the example: it holds no user data, and is safe to delete."""


class Config(Parameters):
    workspace: str = make_field("", "Workspace", "Where everything is stored. Empty: the user's data directory.")
    accounts: bool = make_field(True, "Accounts", "Require a login. `boldtile serve` turns it off on loopback only.")
    prefix: str = make_field("", "Path prefix", "The path that a proxy serves boldtile under, such as `/boldtile`.")
    proxy: str = make_field("", "Proxy", "Addresses of trusted proxies, with commas. Their X-Forwarded headers count.")
    user_header: str = make_field("", "Sign-on header", "The header in which a trusted proxy names the user.")
    administrators: str = make_field("", "Administrators", "Sign-on users who see the Admin page, with commas.")
    broker: str = make_field("", "Broker", "A Redis URL. With it, jobs run on `boldtile worker` machines.")
    data_dirs: str = make_field("", "Data directories", "Directories that every user may import from, with commas.")
    cache: str = make_field("", "Cache", "For compiled kernels and the example. Empty: the user's cache directory.")
    prepare: bool = make_field(True, "Prepare", "Whether a newly installed server compiles ahead, in the background.")
    threads: int | None = make_field(None, "Threads", "For one job or command. Auto: all cores.", low=1, high=1024)
    web_workers: int | None = make_field(None, "Web workers", "Auto: 1, or 2 with accounts.", low=1, high=64)
    job_slots: int | None = make_field(None, "Jobs at once", "On one machine. Auto: its cores.", low=1, high=256)
    queue_limit: int = make_field(20, "Queue", "Unfinished jobs that one user may have.", low=1, high=1000)
    job_minutes: float = make_field(120.0, "Job time", "Minutes after which a job is stopped.", low=0.001, high=100_000)
    job_gb: float = make_field(16.0, "Job memory", "Gigabytes at which a job is stopped.", low=0.01, high=100_000)
    upload_gb: float = make_field(8.0, "Upload", "Gigabytes in one uploaded file.", low=0, high=100_000)
    user_gb: float = make_field(200.0, "Disk", "Gigabytes that one account may store.", low=0, high=1_000_000)

    @property
    def workspace_path(self) -> Path:
        return Path(self.workspace).expanduser().resolve() if self.workspace else user_data_path("boldtile")

    @property
    def base_path(self) -> str:
        """The prefix between slashes, or one slash."""
        return f"/{self.prefix.strip('/')}/".replace("//", "/")


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address((host or "").strip("[]")).is_loopback
    return False


@cache
def get_config() -> Config:
    values = {name: value for name in Config.model_fields if (value := os.environ.get(f"BOLDTILE_{name.upper()}"))}
    try:
        return Config.resolve(values)
    except InputError as error:
        name, problem = str(error).split(" ", 1)
        raise InputError(f"BOLDTILE_{name.upper()} {problem}") from None
