"""`boldtile serve`: gunicorn, with the app loaded once and forked."""

import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from gunicorn.app.base import BaseApplication

from boldtile.components.application import create_app
from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import InputError
from boldtile.engine.tasks import precompilation

THREADS = 8


class _Gunicorn(BaseApplication):
    def __init__(self, application: Any, options: dict[str, Any]) -> None:
        self.application, self.options = application, options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return self.application


def _check_port(host: str, port: int) -> None:
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port.") from None


def serve(host: str, port: int) -> None:
    _check_port(host, port)
    server, config = create_app().server, get_config()
    if config.prepare and not precompilation.is_compiled():
        command = [sys.executable, "-m", "boldtile", "prepare", "--behind"]
        subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=Path(__file__).parents[2])
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    access = (
        "Sign in with an account from `boldtile user add`." if config.accounts else "Only this machine can open it."
    )
    greeting = f"boldtile is at http://{address}{config.base_path}\n{access} Stop it with Ctrl-C."
    options = {
        "bind": address,
        "workers": config.web_workers or (2 if config.accounts else 1),
        "threads": THREADS,
        "timeout": 120,
        "graceful_timeout": 3,
        "loglevel": "warning",
        "control_socket_disable": True,
        "when_ready": lambda _: print(greeting, flush=True),
        "post_worker_init": lambda _: server.extensions["job_manager"].start(),
    }
    _Gunicorn(server, options).run()
