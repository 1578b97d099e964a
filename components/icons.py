"""Line icons on a 24-unit grid. They are CSS masks, so they inherit the text colour."""

from urllib.parse import quote

from dash import html

_RING = "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0-18"
PATHS = {
    "upload": "M12 16V4M7 9l5-5l5 5M4 16v4h16v-4",
    "download": "M12 4v12M7 11l5 5l5-5M4 16v4h16v-4",
    "play": "M7 4.5v15l12-7.5z",
    "pause": "M8 5v14M16 5v14",
    "present": "M3 4h18M5 4v11h14V4M12 15v3M8 21l4-3l4 3",
    "close": "M6 6l12 12M18 6L6 18",
    "check": "M5 12.5l4.5 4.5L19 7",
    "plus": "M12 5v14M5 12h14",
    "left": "M15 5l-7 7l7 7",
    "right": "M9 5l7 7l-7 7",
    "up": "M5 15l7-7l7 7",
    "down": "M5 9l7 7l7-7",
    "search": "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 1 0 0-13M15.5 15.5L20 20",
    "filter": "M4 6h16M7 12h10M10 18h4",
    "settings": "M4 7h16M4 17h16M9 4v6M15 14v6",
    "trash": "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
    "edit": "M4 20l1-5L16 4l4 4L9 19z",
    "pin": "M8 4h8M9 4v6l-3 5h12l-3-5V4M12 15v6",
    "link": "M9 15l6-6M11 6.5l1-1a4.5 4.5 0 0 1 6.5 6.5l-1 1M13 17.5l-1 1a4.5 4.5 0 0 1-6.5-6.5l1-1",
    "folder": "M3 5h7l2 3h9v11H3z",
    "file": "M6 3h8l5 5v13H6zM14 3v5h5",
    "expand": "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
    "columns": "M4 5h16v14H4zM12 5v14",
    "chart": "M4 4v16h16M9 16v-5M14 16V7M19 16v-7",
    "tiles": "M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z",
    "user": "M12 4a4 4 0 1 0 0 8a4 4 0 1 0 0-8M4.5 20a7.5 5 0 0 1 15 0",
    "history": f"{_RING}M12 7v5l3.5 2",
    "info": f"{_RING}M12 11v6M12 7.5v.1",
    "warning": "M12 4l9.5 16h-19zM12 10v4.5M12 17.3v.1",
    "moon": "M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5z",
    "sun": "M12 8a4 4 0 1 0 0 8a4 4 0 1 0 0-8M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1 1M18 18l1 1M5 19l1-1M18 6l1-1",
}


def make_icon(name: str, size: int = 16) -> html.Span:
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" fill="none" stroke="black" stroke-width="1.8" '
        f'stroke-linecap="round" stroke-linejoin="round"><path d="{PATHS[name]}"/></svg>'
    )
    style = {"maskImage": f'url("data:image/svg+xml,{quote(svg)}")', "width": size, "height": size}
    return html.Span(className="icon", style=style, **{"aria-hidden": "true"})
