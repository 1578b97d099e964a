"""The shared style of all figures.

Figures are transparent and use colours that read on both themes, so that switching theme redraws nothing:
the style sheet recolours their text and grid lines. The palette is Okabe and Ito's, which is colour-blind safe.
"""

import html

import plotly.graph_objects as go

FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif"
TEXT_COLOUR = "#6b7280"
DARK_TEXT_COLOUR = "#1b2030"
"""For text on a tinted background."""
GRID = "rgba(128, 136, 152, 0.18)"

ACCENT = "#4c6ef5"
"""Controls, and data that has no further meaning."""
FINDING = "#e8590c"
"""Reserved for significant results."""
COUPLED = "#1c93b8"
"""Regions that are coupled, but no more than in the rest of the scan."""
CHANCE = "#98a1b0"
"""Non-significant and untested results, and surrogate data."""

CATEGORIES = ("#e69f00", "#0f83c6", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8e6bd8", "#a3a514")
STATES = (
    *("#3a6fd8", "#e3b120", "#14a394", "#9a6ee0", "#ec86a4", "#8a6240"),
    *("#6f9420", "#5c6a8a", "#cdb8f2", "#17705f", "#d9c79a", "#8fdcd0"),
)
"""One for each state, distinct from `FINDING`. Every view also gives the state's number."""
ACCENT_BESIDE_STATES = "#4fb3ee"
"""Replaces `ACCENT`, which is too close to the first state's colour."""
DIVERGING = ("#1d4f91", "#4f93c8", "#b3d4e8", "#f5f4f0", "#f7c29e", "#dd6b45", "#9c1c26")
SEQUENTIAL = ("#fde8a8", "#fbb14c", "#ec6a2e", "#b92e4b", "#5d1869")

CONFIG = {"displaylogo": False, "showSendToCloud": False, "displayModeBar": False, "responsive": True}
"""For every graph. It hides Plotly's toolbar, which offers to upload the chart to Plotly's cloud."""

_AXIS = {
    "gridcolor": GRID,
    "linecolor": GRID,
    "zeroline": False,
    "automargin": True,
    "title": {"standoff": 6, "font": {"size": 12}},
}
TEMPLATE = {
    "layout": {
        "font": {"family": FONT, "size": 11, "color": TEXT_COLOUR},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "colorway": CATEGORIES,
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "#1f2430", "bordercolor": "#1f2430", "font": {"family": FONT, "color": "#ffffff"}},
    }
}


def make_placeholder(message: str) -> go.Figure:
    note = {"text": escape_text(message), "showarrow": False, "xref": "paper", "yref": "paper", "font": {"size": 13}}
    hidden = {"visible": False}
    return go.Figure([], {"template": TEMPLATE, "xaxis": hidden, "yaxis": hidden, "annotations": [note]})


def escape_text(text: str) -> str:
    """Escape user text for a Plotly label, which would otherwise interpret tags, links and `%{...}`."""
    return html.escape(text, quote=False).replace("%{", "&#37;{")


def get_contrasting_colour(background: str) -> str:
    """Return black or white, for text on the opaque colour `background`."""
    red, green, blue = bytes.fromhex(background[1:])
    return "#000000" if 0.299 * red + 0.587 * green + 0.114 * blue > 150 else "#ffffff"


def to_rgba(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red}, {green}, {blue}, {opacity})"
