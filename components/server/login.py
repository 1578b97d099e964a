"""Sign-in and sign-out, by password or through a trusted proxy."""

import hashlib
import secrets
from functools import cache

from diskcache import Cache
from flask import Flask, Request, redirect, render_template, request, session, url_for
from flask.sessions import SecureCookieSessionInterface
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, login_user, logout_user

from boldtile.components.server.access import User, get_current_user, get_workspace
from boldtile.components.server.routes import allow_anonymous, site
from boldtile.engine.accounts.registry import MIN_PASSWORD_LENGTH, Account, Accounts
from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import InputError
from boldtile.engine.storage import atomic_files
from boldtile.engine.workspace import sessions
from boldtile.engine.workspace.store import USER_NAME_PATTERN

THROTTLE_SECONDS = 15 * 60
FROM_PROXY_KEY = "boldtile.from_proxy"

login_manager = LoginManager()


class RateLimitError(InputError):
    """Too many sign-in attempts within `THROTTLE_SECONDS`."""


def parse_name_list(names: str) -> set[str]:
    return {name.strip().lower() for name in names.split(",")} - {""}


def _make_user(account: Account) -> User:
    return User(account.name, account.administrator, account.stamp)


@login_manager.user_loader
def _load_session_user(id: str) -> User | None:
    if not sessions.is_registered(get_workspace(), session.get("token", "")):
        return None
    stamp, _, name = id.partition(":")
    account = Accounts(get_workspace()).load_all().get(name)
    return _make_user(account) if account and account.stamp == stamp else None


@login_manager.request_loader
def _load_proxy_user(incoming: Request) -> User | None:
    config = get_config()
    if not (config.user_header and incoming.environ.get(FROM_PROXY_KEY)):
        return None
    name = incoming.headers.get(config.user_header, "").strip().lower()
    return User(name, name in parse_name_list(config.administrators)) if USER_NAME_PATTERN.fullmatch(name) else None


@cache
def _get_attempt_counters() -> Cache:
    return Cache(get_workspace().ensure_directory("server", "attempts"))


def _authenticate(name: str, password: str) -> Account:
    """Check the credentials. The attempt is counted first, so that concurrent attempts cannot exceed the limits."""
    name_hash, address = hashlib.sha256(name.encode()).hexdigest(), request.remote_addr
    limits = {f"{name_hash} from {address}": 5, name_hash: 50, f"from {address}": 100}
    for key, limit in limits.items():
        _get_attempt_counters().add(key, 0, expire=THROTTLE_SECONDS, retry=True)
        if _get_attempt_counters().incr(key, retry=True) > limit:
            raise RateLimitError(f"Too many attempts. Try again in {THROTTLE_SECONDS // 60} minutes.")
    if not (account := Accounts(get_workspace()).authenticate(name, password)):
        raise InputError("The name or the password is wrong.")
    _get_attempt_counters().delete(f"{name_hash} from {address}", retry=True)
    for key in (name_hash, f"from {address}"):
        _get_attempt_counters().decr(key, retry=True)
    return account


def _revoke_session() -> None:
    """End the request's session on the server too, so that no copy of its cookie works."""
    sessions.delete_session(get_workspace(), session.get("token", ""))
    logout_user()
    session.clear()


def _start_session(account: Account) -> ResponseReturnValue:
    _revoke_session()
    session["token"] = sessions.create_session(get_workspace())
    session.permanent = True
    login_user(_make_user(account))
    # `next` is appended to this site's root URL, so it cannot redirect to another site.
    return redirect(f"{request.host_url.rstrip('/')}{request.script_root}/{request.args.get('next', '').lstrip('/')}")


@site.route("/login", methods=["GET", "POST"])
@allow_anonymous
def log_in() -> ResponseReturnValue:
    if not get_config().accounts:
        return redirect(f"{request.script_root}/")
    error, code = "", 200
    if request.method == "POST":
        request.max_content_length = 4096
        name = request.form.get("name", "").strip().lower()
        try:
            return _start_session(_authenticate(name, request.form.get("password", "")))
        except InputError as exception:
            error, code = str(exception), 429 if isinstance(exception, RateLimitError) else 401
    return render_template("login.html", error=error, nobody=not Accounts(get_workspace()).load_all()), code


@site.route("/password", methods=["GET", "POST"])
def change_password() -> ResponseReturnValue:
    error = ""
    if request.method == "POST":
        accounts, name = Accounts(get_workspace()), get_current_user().name
        try:
            _authenticate(name, request.form.get("password", ""))
            accounts.set_password(name, request.form.get("new", ""))
            return _start_session(accounts.load_all()[name])
        except InputError as exception:
            error = str(exception)
    return render_template("password.html", error=error, shortest=MIN_PASSWORD_LENGTH), 400 if error else 200


@site.post("/logout")
def log_out() -> ResponseReturnValue:
    _revoke_session()
    return redirect(url_for("site.log_in"))


class _SessionInterface(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure


def _load_secret_key() -> bytes:
    path = get_workspace().ensure_directory("server") / "secret"
    with get_workspace().get_lock("accounts"):
        if not path.exists():
            atomic_files.write_bytes(path, secrets.token_bytes(32))
    return path.read_bytes()


def install(server: Flask) -> None:
    server.secret_key = _load_secret_key()
    server.session_interface = _SessionInterface()
    server.config.update(
        SESSION_COOKIE_NAME="boldtile",
        SESSION_COOKIE_PATH=get_config().base_path,
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=sessions.LIFETIME,
    )
    login_manager.init_app(server)
