"""A real server and a real browser, for benchmarks and tests."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psutil

from boldtile.engine.workspace.store import LOCAL_USER, UserWorkspace, Workspace

ROOT = Path(__file__).resolve().parents[2]
BOLDTILE = (sys.executable, str(ROOT / "app.py"))


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until[T](condition: Callable[[], T | None], timeout_seconds: float = 120) -> T:
    """Poll `condition` and return its first truthy value; raise TimeoutError after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"condition still false after {timeout_seconds} s")
        time.sleep(0.02)
    return value


class Daemon:
    """A command in its own process group. `settings` become BOLDTILE_* variables, such as `job_slots=1`."""

    def __init__(self, command: Sequence[str], log: Path, **settings: object) -> None:
        self.command, self.log = list(command), log
        self.environment = os.environ | {f"BOLDTILE_{name.upper()}": str(value) for name, value in settings.items()}

    def start(self) -> Self:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=self.environment, cwd=self.log.parent, start_new_session=True
            )
        return self

    def kill(self) -> None:
        """Send SIGKILL to the whole process group, which simulates a power failure."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def list_processes(self) -> list[psutil.Process]:
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


class Server(Daemon):
    """`boldtile serve` on a free loopback port, with its workspace and log in `directory`."""

    def __init__(self, directory: Path, boldtile: Sequence[str] = BOLDTILE, **settings: object) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.port, self.workspace = find_free_port(), directory / "workspace"
        self.url = f"http://127.0.0.1:{self.port}"
        command = [*boldtile, "serve", "--port", str(self.port)]
        super().__init__(command, directory / "server.log", workspace=self.workspace, prepare=False, **settings)

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"the server exited:\n{self.log.read_text()}")
        if not is_listening(self.port):
            return False
        with urllib.request.urlopen(f"{self.url}/healthz", timeout=120) as response:  # no retry: it must succeed
            return response.status == 200

    def start(self) -> Self:
        super().start()
        wait_until(self._is_ready)
        return self

    def kill(self) -> None:
        super().kill()
        wait_until(lambda: not is_listening(self.port))

    def list_web_workers(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children()

    def get_space(self, user: str = LOCAL_USER) -> UserWorkspace:
        return Workspace(self.workspace).get_space(user)


class Redis(Daemon):
    """A Redis server on a free loopback port, without persistence."""

    def __init__(self, directory: Path) -> None:
        self.port = find_free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        super().__init__(command, directory / "redis.log")

    def start(self) -> Self:
        super().start()
        wait_until(lambda: is_listening(self.port))
        return self


def make_celery_worker(server: Server, redis: Redis, jobs: int = 1, core: int | None = None) -> Daemon:
    """Return a worker for `server`, whose broker is `redis`. `core` sets its CPU affinity (Linux only)."""
    affinity_prefix = [] if core is None else ["taskset", "--cpu-list", str(core)]
    command = [*affinity_prefix, *BOLDTILE, "worker", "--jobs", str(jobs)]
    return Daemon(command, server.log.with_name("worker.log"), workspace=server.workspace, broker=redis.url)


@contextmanager
def launch_chromium() -> Iterator[Any]:
    """Launch the Chromium on PATH, or else Playwright's bundled one."""
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        try:
            yield browser
        finally:
            browser.close()
