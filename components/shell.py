"""The application shell: top bar, theme and error reporting."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import wraps
from typing import Any

import dash
import dash_mantine_components as dmc
from dash import dcc, html
from flask_login import current_user
from werkzeug.exceptions import HTTPException

from boldtile.components import pages
from boldtile.components.background.callback import FINAL_STATE, LAUNCH
from boldtile.components.figures import style
from boldtile.components.icons import make_icon
from boldtile.components.server.access import get_current_user
from boldtile.components.widgets import common
from boldtile.engine.core.config import get_config
from boldtile.engine.core.errors import format_error_message

NAVIGATION = {"/": "Explore", "/scans": "Scans", "/compare": "Compare", "/group": "Group", "/cohort": "Cohort"}

INDEX_TEMPLATE = """<!DOCTYPE html>
<html lang="en">
<head>{%metas%}<title>{%title%}</title><link rel="icon" href="ASSETS/logo.svg">{%css%}
<script src="ASSETS/early.js"></script></head>
<body>{%app_entry%}<footer>{%config%}{%scripts%}{%renderer%}</footer></body>
</html>"""

_SLATE = ["#d5d9e2", "#b4bac7", "#9aa2b2", "#6b7384", "#3a4150", "#2c3240", "#222733", "#191d27", "#13161e", "#0e1117"]
THEME = {
    "primaryColor": "indigo",
    "primaryShade": {"light": 7, "dark": 7},
    "fontFamily": style.FONT,
    "headings": {"fontFamily": style.FONT},
    "defaultRadius": "md",
    "cursorType": "pointer",
    "respectReducedMotion": True,
    "colors": {"dark": _SLATE},
    "components": {
        "Button": {"defaultProps": {"size": "xs"}},
        "Badge": {"defaultProps": {"tt": "none", "fw": 600, "radius": "sm"}},
        "Tooltip": {"defaultProps": {"fz": "xs", "openDelay": 150}},
        "Modal": {"defaultProps": {"closeButtonProps": {"aria-label": "Close"}}},
        "Drawer": {"defaultProps": {"closeButtonProps": {"aria-label": "Close"}}},
    },
}


def _wrap_with_error_page(page: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(page)
    def layout(**query: Any) -> Any:
        try:
            return page(**query)
        except Exception as error:
            home = dcc.Link("Go to Explore", href=dash.get_relative_path("/"))
            return common.make_empty_state("This cannot be shown", format_error_message(error), home, symbol="warning")

    return layout


def load_pages() -> None:
    """Import every module under `components.pages`: each page registers itself, its callbacks and its routes."""
    for module in pkgutil.walk_packages(pages.__path__, f"{pages.__name__}."):
        importlib.import_module(module.name)
    for name, page in dash.page_registry.items():
        page["layout"] = _wrap_with_error_page(page.get("layout") or importlib.import_module(name).layout)


def report_error(error: Exception) -> None:
    """Show a failed callback's error as a toast. The callback's outputs are not updated."""
    if isinstance(error, HTTPException):
        raise error
    common.show_toast(format_error_message(error))


def _make_account_menu() -> Any:
    # Dash also renders the layout once for validation, during the first request, which may be anonymous.
    if not (get_config().accounts and current_user.is_authenticated):
        return None
    account, url = get_current_user(), dash.get_relative_path
    entries = [html.A("Admin", href=url("/admin"))] if account.administrator else []
    entries.append(html.A("Shared links", href=url("/links")))
    if account.stamp:
        entries.append(html.A("Change password", href=url("/password")))
        button = html.Button("Sign out", type="submit")
        entries.append(html.Form(button, action=url("/logout"), method="POST", id="sign-out"))
    summary = html.Summary([make_icon("user"), account.name])
    return html.Details([summary, html.Div(entries, className="card")], id="account")


def layout() -> dmc.MantineProvider:
    url = dash.get_relative_path
    logo = html.Img(src=dash.get_asset_url("logo.svg"), alt="")
    brand = dcc.Link([logo, "boldtile"], href=url("/"), className="brand")
    links = [dmc.NavLink(label=name, href=url(path), active="exact") for path, name in NAVIGATION.items()]
    icons = {"lightIcon": make_icon("moon"), "darkIcon": make_icon("sun")}
    theme = dmc.ColorSchemeToggle(color="gray", id="theme", **icons, **{"aria-label": "Light or dark"})
    bar = [brand, html.Nav(links), html.Div(id="job-list"), theme, _make_account_menu()]
    toasts = dmc.NotificationContainer(id=common.TOASTS_ID, position="bottom-right")
    children = [html.Header(bar, className="top-bar"), html.Main(dash.page_container), toasts]
    children += [dcc.Store(LAUNCH), dcc.Store(FINAL_STATE)]
    return dmc.MantineProvider(children, theme=THEME, defaultColorScheme="auto")
