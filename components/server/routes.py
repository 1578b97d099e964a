"""Flask blueprints. Like every page and callback, a route needs a signed-in user unless it has `allow_anonymous`."""

from collections.abc import Callable
from typing import Any

from flask import Blueprint

api = Blueprint("api", __name__, url_prefix="/api")
site = Blueprint("site", __name__, template_folder="templates")


def allow_anonymous[F: Callable[..., Any]](view: F) -> F:
    view.__dict__["is_public"] = True
    return view


@site.get("/healthz")
@allow_anonymous
def check_health() -> str:
    return "ok"
