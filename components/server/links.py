"""Serve a read-only link to anyone who has its token."""

from flask import Response, abort

from boldtile.components.server.access import get_workspace
from boldtile.components.server.routes import allow_anonymous, site
from boldtile.engine.workspace import links

SANDBOX_CSP = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data: blob:; connect-src data: blob:; frame-ancestors 'none'"
)
"""The page's inline scripts run in an opaque origin and cannot make network requests."""


@site.get("/shared/<token>")
@allow_anonymous
def serve_shared_page(token: str) -> Response:
    if not (page_path := links.find_page_path(get_workspace(), token)):
        abort(404, "This link has expired or was revoked.")
    headers = {"Content-Security-Policy": SANDBOX_CSP, "Referrer-Policy": "no-referrer", "X-Robots-Tag": "noindex"}
    return Response(page_path.read_bytes(), mimetype="text/html", headers=headers)
