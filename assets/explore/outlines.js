// Biclusters over the heatmap, on a canvas of their own, so that a selection does not redraw the matrix.
(() => {
  const explore = (boldtile.explore ??= {});
  const THINNEST = 2; // pixels

  function* rectangles(blocks, frame) {
    for (const { lines, times } of blocks) {
      for (const [first, last] of lines) {
        for (const [start, stop] of times) {
          const [x, y] = [Math.round(frame.x(start)), Math.round(frame.y(first))];
          const [width, height] = [Math.round(frame.x(stop)) - x, Math.round(frame.y(last)) - y];
          yield [x, y, Math.max(width, THINNEST), Math.max(height, THINNEST)];
        }
      }
    }
  }

  /** A line around the union of the rectangles, so that neighbours share one outline and thin rows stay visible. */
  function surround(pen, boxes, width) {
    for (const [x, y, w, h] of boxes) pen.fillRect(x - width, y - width, w + 2 * width, h + 2 * width);
    for (const box of boxes) pen.clearRect(...box);
  }

  /** Marks on the left and bottom edges, which lead the eye to a block of a few cells. */
  function edges(pen, boxes, { left, top, width, height }) {
    for (const [x, y, w, h] of boxes) {
      const [x0, x1] = [Math.max(x, left), Math.min(x + w, left + width)];
      const [y0, y1] = [Math.max(y, top), Math.min(y + h, top + height)];
      if (y1 > y0) pen.fillRect(left + width + 1, y0, 3, y1 - y0);
      if (x1 > x0) pen.fillRect(x0, top + height + 1, x1 - x0, 3);
    }
  }

  /** `marked` holds { blocks, colour, chosen }, the focus first; `crosshair` the `time` and `lines` looked up. */
  explore.drawOutlines = (canvas, frame, marked, crosshair) => {
    const pen = explore.plot.pen(canvas);
    const theme = getComputedStyle(canvas);
    const area = [frame.left, frame.top, frame.width, frame.height];
    const drawn = marked.map((each) => ({ ...each, boxes: [...rectangles(each.blocks, frame)] })).reverse();

    pen.save();
    pen.beginPath();
    pen.rect(...area);
    pen.clip();
    if (marked.some((each) => each.chosen)) {
      Object.assign(pen, { fillStyle: theme.getPropertyValue("--surface"), globalAlpha: 0.4 });
      pen.fillRect(...area);
    }
    for (const { boxes, colour, chosen } of drawn) {
      Object.assign(pen, { fillStyle: colour, globalAlpha: chosen ? 1 : 0.55 });
      surround(pen, boxes, 1);
    }
    Object.assign(pen, { fillStyle: theme.color, globalAlpha: 0.7 });
    if (crosshair?.time != null) pen.fillRect(frame.x(crosshair.time) - 0.5, frame.top, 1, frame.height);
    if (crosshair?.line != null) pen.fillRect(frame.left, frame.y(crosshair.line) - 0.5, frame.width, 1);
    pen.restore();

    for (const { boxes, colour } of drawn.filter((each) => each.chosen)) {
      pen.fillStyle = colour;
      edges(pen, boxes, frame);
    }
  };
})();
