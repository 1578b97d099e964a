"""Request authorisation, error responses and security headers."""

from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlsplit

from dash import Dash
from flask import Response, abort, current_app, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import current_user
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix

from boldtile.components.server.login import FROM_PROXY_KEY, parse_name_list
from boldtile.engine.core.config import get_config, is_loopback
from boldtile.engine.core.errors import DISK_FULL, InputError, format_error_message
from boldtile.engine.workspace.store import ItemNotFoundError

MAX_REQUEST_BYTES = 32 * 2**20
_PAGE_CSP = (
    "default-src 'self'; script-src 'self' {hashes}; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "font-src 'self' data:; connect-src 'self' data: blob:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'self'"
)
WsgiApp = Callable[[dict[str, Any], Any], Iterable[bytes]]


def _wrap_with_proxy_support(app: WsgiApp) -> WsgiApp:
    """Trust forwarded headers only from the configured proxies. Accept paths with or without the URL prefix."""
    proxied_app, prefix = ProxyFix(app, x_host=1), get_config().base_path.rstrip("/")

    def handle_request(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        environ["SCRIPT_NAME"] = prefix
        if f"{environ['PATH_INFO']}/".startswith(f"{prefix}/"):
            environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(prefix) or "/"
        environ[FROM_PROXY_KEY] = environ.get("REMOTE_ADDR") in parse_name_list(get_config().proxy)
        return (proxied_app if environ[FROM_PROXY_KEY] else app)(environ, start_response)

    return handle_request


def _is_local_request() -> bool:
    """Return False for a remote or proxied request, and for a non-loopback `Host` (DNS rebinding)."""
    is_proxied = any(name in request.headers for name in ("Forwarded", "X-Forwarded-For", "X-Real-IP"))
    return is_loopback(request.remote_addr) and is_loopback(urlsplit(f"//{request.host}").hostname) and not is_proxied


def _is_cross_origin() -> bool:
    """Return whether another origin sent this request, other than by navigation. Pages cannot forge these headers."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site in ("same-site", "cross-site"):
        return request.method != "GET" or request.headers.get("Sec-Fetch-Mode") != "navigate"
    return site != "same-origin" and origin is not None and urlsplit(origin).netloc != request.host


def _authorize_request() -> ResponseReturnValue | None:
    if _is_cross_origin():
        abort(403, "Cross-origin requests are rejected.")
    if not get_config().accounts:
        return None if _is_local_request() else abort(403, "Without accounts, boldtile accepts only local requests.")
    view = current_app.view_functions.get(request.endpoint or "")
    is_asset = (request.endpoint or "").endswith("dash_assets.static")
    if current_user.is_authenticated or is_asset or getattr(view, "is_public", False):
        return None
    if request.method == "GET" and not request.path.startswith(("/api/", "/_")):
        return redirect(url_for("site.log_in", next=request.full_path.rstrip("?").lstrip("/") or None))
    abort(401, "Sign in first.")


def _make_error_response(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        message, code = error.description or "", error.code or 500
    else:
        message = format_error_message(error)
        code = 404 if isinstance(error, ItemNotFoundError) else 400 if isinstance(error, InputError) else 500
    return Response(message, 507 if message == DISK_FULL else code, mimetype="text/plain")


def _set_cache_control(response: Response) -> None:
    """Allow caching of static assets only: user data is never stored in the browser's cache."""
    is_success = response.status_code in (200, 304)
    if is_success and request.path.startswith("/assets/") and "m" in request.args:  # Dash adds the modification time
        response.headers["Cache-Control"] = "max-age=31536000, immutable"
    is_library = is_success and request.path.startswith("/_dash-component-suites/")
    response.headers.setdefault("Cache-Control", "no-cache" if is_library else "no-store")


def install(app: Dash) -> None:
    def add_security_headers(response: Response) -> Response:
        if response.mimetype == "text/html":
            response.headers.setdefault("Content-Security-Policy", _PAGE_CSP.format(hashes=" ".join(app.csp_hashes())))
        _set_cache_control(response)
        response.headers.setdefault("Referrer-Policy", "same-origin")
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    server = app.server
    server.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    server.wsgi_app = _wrap_with_proxy_support(server.wsgi_app)
    server.before_request(_authorize_request)
    server.after_request(add_security_headers)
    server.register_error_handler(Exception, _make_error_response)
