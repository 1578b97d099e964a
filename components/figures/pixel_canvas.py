"""Several small panels on one pair of axes in pixels. Plotly draws that much faster than subplots and annotations."""

from typing import Any

from numpy.typing import NDArray

from boldtile.components.figures import marks, style, tiles
from boldtile.components.figures.marks import Figure

_TEXT_POSITIONS = {"start": "middle right", "middle": "middle center", "end": "middle left"}


class PixelCanvas:
    """The origin is the figure's top left corner."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.traces: list[dict[str, Any]] = []
        self._texts: list[tuple[float, float, str, str, str]] = []
        self._targets: list[tuple[float, float, str, str]] = []

    def add_text(self, text: str, x: float, y: float, anchor: str = "start", is_heading: bool = False) -> None:
        """`y` is the middle of the line, and `anchor` is start, middle or end."""
        colour = style.DARK_TEXT_COLOUR if is_heading else style.TEXT_COLOUR
        self._texts.append((x, y, style.escape_text(text), _TEXT_POSITIONS[anchor], colour))

    def add_boxes(self, left: Any, right: Any, top: Any, bottom: Any, colour: str) -> None:
        if len((trace := marks.make_boxes(left, right, top, bottom, fillcolor=colour, line={"width": 0}))["x"]):
            self.traces.append(trace)

    def add_image(self, values: NDArray, left: float, top: float, width: float, height: float) -> None:
        """Draw `values`, from -1 to 1, in the heatmap's colours."""
        dx, dy = width / values.shape[1], height / values.shape[0]
        position = {"x0": left + dx / 2, "dx": dx, "y0": top + dy / 2, "dy": dy}
        source = tiles.encode_png(values * tiles.LIMIT)
        self.traces.append({"type": "image", "source": source, "hoverinfo": "skip", **position})

    def add_target(self, x: float, y: float, hover: str, link: str = "") -> None:
        """Add a point to hover and click. `link` is an Explore query string."""
        self._targets.append((x, y, style.escape_text(hover), link))

    def to_figure(self, **layout: Any) -> Figure:
        traces = list(self.traces)
        if self._texts:
            x, y, text, positions, colours = map(list, zip(*self._texts, strict=True))
            options = {"textposition": positions, "textfont": {"color": colours}, "hoverinfo": "skip"}
            traces.append(marks.make_line_trace(x, y, mode="text", text=text, **options))
        if self._targets:
            traces.append(marks.make_hover_targets(*map(list, zip(*self._targets, strict=True))))
        axis = {"visible": False, "scaleanchor": False, **marks.FIXED_AXIS}
        return marks.make_figure(
            traces,
            xaxis={"range": [0, self.width], **axis},
            yaxis={"range": [self.height, 0], **axis},
            margin=marks.make_margin(0, 0, 0, 0),
            width=self.width,
            height=self.height,
            **layout,
        )
