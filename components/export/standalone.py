"""One HTML file that embeds its scripts, styles and data, and can make no network request."""

import base64
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from boldtile.components.brain.geometry import Anatomy
from boldtile.components.export import payloads

ASSETS = Path(__file__).resolve().parents[2] / "assets"
_LOADER = FileSystemLoader(Path(__file__).with_name("templates"))
_TEMPLATES = Environment(loader=_LOADER, autoescape=True, trim_blocks=True)


@cache
def _read_plotly() -> str:
    return files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8")


def _read_assets(patterns: Sequence[str], suffix: str) -> list[str]:
    paths = (path for pattern in patterns for path in sorted(ASSETS.glob(pattern)) if path.suffix == suffix)
    return [path.read_text("utf-8") for path in paths]


def pack_anatomy(anatomy: Anatomy) -> dict[str, Any]:
    return anatomy.to_dict() | {"packed": base64.b64encode(anatomy.get_geometry()).decode()}


def render_page(template: str, assets: Sequence[str], data: dict[str, Any], has_charts: bool, **context: Any) -> str:
    """`assets` are glob patterns of files to embed; `data` becomes `boldtile.carried` and may hold a packed anatomy."""
    patterns = ["theme.css", "_basics.js", "brain/*", "export/carried.lazy.js", *assets]
    styles, scripts = _read_assets(patterns, ".css"), [_read_plotly()] * has_charts + _read_assets(patterns, ".js")
    variables = {"styles": styles, "scripts": scripts, "data": payloads.to_json(data)}
    return _TEMPLATES.get_template(template).render(**variables, **context)
