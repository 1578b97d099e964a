// Which panels a view has, where they go in a box of any shape, and what is written around them.
(() => {
  const parts = (boldtile.brainParts ??= {});
  const FINE_PIXELS = 300_000;
  const LOOKS = {
    light: { name: "light", cortex: "#f3f4f7", glass: "#f6f7fa", rim: "#b4bac7", folds: 46, slice: [70, 240], text: "#1b2030", muted: "#596173" },
    dark: { name: "dark", cortex: "#7d869a", glass: "#2f3646", rim: "#596173", folds: 130, slice: [18, 150], text: "#e4e7ee", muted: "#9aa2b2" },
  };

  /** Ways to arrange a view, each a list of columns of panels, and how much each is liked. */
  function arrangements(geometry, view, { slices, solid }, fine, wantsGlass) {
    const glass = (side) => parts.glassPanel(geometry, side);
    if (view === "3d") return [[[[solid()]], 1]];
    if (view === "slices") {
      const [x, y, z] = slices();
      return [[[[x], [y], [z]], 1], [[[x, y], [z]], 1], [[[x, y, z]], 1]];
    }
    if (view === "glass") {
      const [left, right, back, top] = ["left", "right", "back", "top"].map(glass);
      return [[[[left], [back], [top], [right]], 1], [[[left, back], [right, top]], 1]];
    }
    const [left, right] = ["left", "right"].map((side) => [false, true].map((medial) => parts.surfacePanel(geometry, side, medial, fine)));
    // Where there is room, a glass view between the hemispheres shows the deep regions too.
    return [[[left, right], 1], [[left, [glass("top")], right], wantsGlass ? 1.45 : 1.12], [[[left[0]], [left[1]], [right[1]], [right[0]]], 1]];
  }

  /** All panels at one scale, centred. A column of one panel spans every row. */
  function placed(columns, width, height, gap) {
    const sum = (values) => values.reduce((a, b) => a + b, 0);
    const widths = columns.map((column) => Math.max(...column.map(({ box }) => box[2])));
    const nRows = Math.max(...columns.map((column) => column.length));
    const full = columns.filter((column) => column.length === nRows);
    const heights = full[0].map((_, row) => Math.max(...full.map((column) => column[row].box[3])));
    const [gapsX, gapsY] = [gap * (columns.length - 1), gap * (nRows - 1)];
    const scale = Math.max(Math.min((width - gapsX) / sum(widths), (height - gapsY) / sum(heights)), 0.01);
    const [left, top] = [(width - gapsX - scale * sum(widths)) / 2, (height - gapsY - scale * sum(heights)) / 2];
    const centre = (start, sizes, k) => start + k * gap + scale * (sum(sizes.slice(0, k)) + sizes[k] / 2);
    const panels = columns.flatMap((column, c) =>
      column.map((panel, r) => {
        const [w, h] = [scale * panel.box[2], scale * panel.box[3]];
        const [x, y] = [centre(left, widths, c) - w / 2, (column.length === nRows ? centre(top, heights, r) : height / 2) - h / 2];
        return { panel, frame: [x, y, w, h], place: [scale, x - scale * panel.box[0], y - scale * panel.box[1]] };
      }),
    );
    return { scale, panels, spare: top };
  }

  function marks({ panel, frame: [x, y, width, height] }, look, size) {
    return panel.marks.map(({ text, at, quiet }) => ({
      text, fill: look.muted, size: quiet ? 0.9 * size : size, weight: quiet ? 400 : 650,
      x: x + at[0] * width, y: y + size + at[1] * (height - size),
      align: at[0] < 0.3 ? "start" : at[0] > 0.7 ? "end" : "center",
    }));
  }

  function swatch(colours, x, y, size) {
    if (!Array.isArray(colours)) return { shape: { d: `M${x},${y - 0.35 * size}a${0.4 * size},${0.4 * size} 0 1 0 0,-0.01` }, fill: colours };
    const image = boldtile.element("canvas", { width: 64, height: 1 });
    const context = image.getContext("2d");
    context.fillStyle = colours.reduce((ramp, colour, k) => (ramp.addColorStop(k / (colours.length - 1), colour), ramp), context.createLinearGradient(0, 0, 64, 0));
    context.fillRect(0, 0, 64, 1);
    return { image, box: [x, y - 0.7 * size, 4.8 * size, 0.7 * size] };
  }

  /** Entries of [colour or ramp or null, text], wrapped into centred lines: one function of y for each. */
  function legendLines(entries, width, look, size) {
    const lines = [];
    for (const [colours, text] of entries) {
      const indent = size * (Array.isArray(colours) ? 5.2 : colours ? 1.2 : 0);
      const length = indent + parts.textWidth(text, size) + size;
      if (!lines.length || lines.at(-1).length + length - size > width) lines.push({ length: 0, entries: [] });
      lines.at(-1).entries.push({ colours, text, indent, start: lines.at(-1).length });
      lines.at(-1).length += length;
    }
    return lines.map((line) => (y) =>
      line.entries.flatMap(({ colours, text, indent, start }) => {
        const x = Math.max((width - line.length + size) / 2, 0) + start;
        return [...(colours ? [swatch(colours, x, y, size)] : []), { text, x: x + indent, y, size, fill: look.muted }];
      }),
    );
  }

  /** What the view cannot show. */
  function caveats(geometry, view, fills, unplaced, hasGlass) {
    const regions = (n) => (n === 1 ? "1 region" : `${n} regions`);
    const deep = ["surface", "3d"].includes(view) && !hasGlass ? fills.filter(([k]) => !parts.onSurface(geometry, k)).length : 0;
    return [
      deep && `${regions(deep)} below the surface: see Glass`,
      unplaced && `${regions(unplaced)} not in the atlas`,
      geometry.spheres && "Drawn at the regions' centres",
    ].filter(Boolean).map((text) => [null, text]);
  }

  /**
   * The drawing of a view, and where its panels are. `paint` has `fills` ([label, colour]), `links` between labels,
   * `legend` and `unplaced`; `moving` gives the panels that depend on the viewer's state.
   */
  parts.scene = (geometry, view, paint, moving, { width, height, size, ratio, theme, wantsGlass }) => {
    const look = LOOKS[theme] ?? LOOKS.light;
    const options = arrangements(geometry, view, moving, width * height * ratio ** 2 > FINE_PIXELS, wantsGlass);
    const best = (room) => options.map(([columns, liking]) => ({ ...placed(columns, width, room, size), liking }))
      .reduce((a, b) => (b.scale * b.liking > a.scale * a.liking ? b : a));
    const lineHeight = 1.5 * size;
    const legendFor = (hasGlass) => legendLines([...paint.legend, ...caveats(geometry, view, paint.fills, paint.unplaced, hasGlass)], width, look, size);
    // One line is always kept free, so that the brain does not jump as a caveat comes and goes.
    const roomFor = (lines) => height - lineHeight * Math.max(lines.length, 1) - 0.3 * size;
    const layout = best(roomFor(legendFor(false)));
    const lines = legendFor(layout.panels.some(({ panel }) => panel.name === "glass top"));
    const first = roomFor(lines) - Math.max(layout.spare - size, 0) + lineHeight;
    const ops = layout.panels.flatMap((each) => [
      { place: each.place, box: each.panel.box, ops: each.panel.draw(look, paint.fills, paint.links) },
      ...marks(each, look, size),
    ]);
    return { look, panels: layout.panels, ops: [...ops, ...lines.flatMap((line, k) => line(first + k * lineHeight))] };
  };
})();
