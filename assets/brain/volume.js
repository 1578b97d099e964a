// Views of the label volume: the glass brain and slices.
(() => {
  const parts = (boldtile.brainParts ??= {});
  const BOTH_SIDES = [{ text: "L", at: [0, 0] }, { text: "R", at: [1, 0] }];
  const SIDES = {
    left: { axis: 0, eye: -1, marks: [BOTH_SIDES[0]] },
    right: { axis: 0, eye: 1, marks: [BOTH_SIDES[1]] },
    back: { axis: 1, eye: -1, marks: BOTH_SIDES },
    top: { axis: 2, eye: 1, marks: BOTH_SIDES },
  };

  /** The brain's outline and folds from one side, in faint ink. */
  function glassBackground(geometry, side, plane, look) {
    const relief = geometry.arrays[`relief.${side}`];
    const value = (i, j) => relief[plane.column(i) * plane.height + plane.row(j)];
    const silhouette = parts.outline([0, 0, plane.width, plane.height], value, plane.frame, 2);
    const ink = (grey) => Math.min(Math.max((205 - grey) / 110, 0), 1);
    const image = parts.picture(plane.width, plane.height, (i, j) => 256 * Math.round(look.folds * ink(value(i, j) || 170)));
    const ops = [{ shape: silhouette, fill: look.glass }, { clip: silhouette, ops: [{ image, box: plane.box }] }];
    return { layer: [...ops, { shape: silhouette, stroke: look.rim, width: 1 }] };
  }

  function links(geometry, plane, connections, visible, look) {
    const place = (label) => plane.project(parts.extent(geometry, label).centre);
    const shown = connections.filter(([a, b]) => [a, b].every((k) => parts.extent(geometry, k).size && visible(k)));
    const lines = shown.map(([a, b, stroke, weight]) => ({
      shape: { d: `M${place(a)}L${place(b)}` }, stroke, alpha: 0.35 + 0.5 * weight, width: 0.5 + 1.5 * weight,
    }));
    const ends = [...new Set(shown.flatMap(([a, b]) => [a, b]))].map(place);
    const dots = ends.map(([x, y]) => `M${x - 2},${y}a2,2 0 1 0 4,0a2,2 0 1 0 -4,0`).join("");
    return [...lines, { shape: { d: dots }, fill: look.text, stroke: look.glass, width: 0.7 }];
  }

  /** Seen through from `left` or `right` (that hemisphere only), `back` or `top`. */
  parts.glassPanel = (geometry, side) =>
    geometry.once(`glass ${side}`, () => {
      const { axis, eye, marks } = SIDES[side];
      const { values, strides, shape: sizes, origin, step } = geometry.labels;
      const [plane, backdrop] = [geometry.labels, geometry.image].map((grid) => parts.plane(grid, axis, side === "right"));
      const middle = Math.min(Math.max(Math.round((geometry.midline - origin[0]) / step[0]), 0), sizes[0]);
      const [from, to] = side === "left" ? [0, middle] : side === "right" ? [middle, sizes[0]] : [0, sizes[axis]];
      const stride = strides[axis];
      // A few voxels across the midline do not put a region in the other hemisphere.
      const visible = (k) =>
        geometry.once(`visible ${side} ${k}`, () => {
          const { areas, size } = parts.extent(geometry, k);
          return areas[axis].subarray(from, to).reduce((a, b) => a + b, 0) > 0.25 * size;
        });
      const shape = (k) =>
        geometry.once(`glass ${side} ${k}`, () => {
          const { box } = parts.extent(geometry, k);
          const [first, last] = [Math.max(box[axis][0], from) * stride, Math.min(box[axis][1], to) * stride];
          const inside = (i, j) => {
            for (let at = plane.at(i, j), depth = first; depth < last; depth += stride) if (values[at + depth] === k) return true;
          };
          return parts.outline(plane.window(box), inside, plane.frame, step[plane.up] < 1.5 ? 2 : 1);
        });
      const nearness = (k) => eye * parts.extent(geometry, k).centre[axis];
      return {
        name: `glass ${side}`, marks, box: backdrop.box,
        shape: (k) => (visible(k) ? shape(k) : undefined),
        draw: (look, fills, connections) => [
          geometry.once(`glass ${side} ${look.name}`, () => glassBackground(geometry, side, backdrop, look)),
          ...fills
            .filter(([k]) => visible(k))
            .sort(([a], [b]) => nearness(a) - nearness(b))
            .flatMap(([k, colour]) => parts.filled(shape(k), colour, backdrop.box, 0.22, connections.length ? 0.3 : 0.68)),
          ...links(geometry, plane, connections, visible, look),
        ],
        /** The nearest painted region along the line of sight, or else the nearest of all. */
        pick(x, y, painted) {
          const at = plane.offsetAt(x, y);
          const ray = Array.from({ length: to - from }, (_, n) => values[at + stride * (eye < 0 ? from + n : to - 1 - n)]);
          const met = ray.filter((k) => k && visible(k));
          return met.find(painted) ?? met[0];
        },
      };
    });

  /** Along each axis, the slice that shows most of these regions, small and large alike. */
  parts.bestSlices = (geometry, labels) => {
    const { shape, origin, step } = geometry.labels;
    const extents = labels.map((k) => parts.extent(geometry, k)).filter(({ size }) => size);
    return shape.map((n, axis) => {
      if (!extents.length) return Math.round(n / 2 - (axis ? 0 : n / 25));
      const scores = new Float32Array(n);
      for (const { areas, box } of extents) {
        const widest = Math.max(...areas[axis]);
        for (let i = box[axis][0]; i < box[axis][1]; i++) scores[i] += Math.sqrt(areas[axis][i] / widest);
      }
      // A cut between the hemispheres is neither's.
      if (axis === 0) scores.forEach((score, i) => Math.abs(origin[0] + i * step[0] - geometry.midline) < 3 && (scores[i] = score / 2));
      return scores.indexOf(Math.max(...scores));
    });
  };

  /** One slice of the labels, over the nearest slice of the anatomy. */
  parts.slicePanel = (geometry, axis, index) => {
    const { labels, image } = geometry;
    const mm = labels.origin[axis] + index * labels.step[axis];
    const [plane, backdrop] = [labels, image].map((grid) => parts.plane(grid, axis));
    const [start, imageIndex] = [index * labels.strides[axis], Math.round((mm - image.origin[axis]) / image.step[axis])];
    const hasImage = imageIndex >= 0 && imageIndex < image.shape[axis];
    const value = (i, j) => hasImage && image.values[imageIndex * image.strides[axis] + backdrop.at(i, j)];
    const [shapes, backgrounds] = [new Map(), {}];
    const shape = (k) => {
      const { box, areas } = parts.extent(geometry, k);
      const inside = (i, j) => labels.values[start + plane.at(i, j)] === k;
      if (areas[axis][index] && !shapes.has(k)) shapes.set(k, parts.outline(plane.window(box), inside, plane.frame, labels.step[plane.up] < 1.5 ? 2 : 1));
      return shapes.get(k);
    };
    const background = (look) => {
      const [dark, bright] = look.slice;
      const grey = (level) => Math.round(dark + (bright - dark) * ((level || 110) / 255) ** 1.7);
      const greys = Array.from({ length: 256 }, (_, level) => grey(level) + 256 * 255);
      const picture = parts.picture(backdrop.width, backdrop.height, (i, j) => greys[value(i, j) || 0]);
      const silhouette = parts.outline([0, 0, backdrop.width, backdrop.height], value, backdrop.frame, 2);
      return { clip: silhouette, ops: [{ image: picture, box: backdrop.box }] };
    };
    const place = { text: `${"xyz"[axis]} = ${Math.round(mm)}`.replace("-", "−"), at: [0, 1], quiet: true };
    const sides = axis ? BOTH_SIDES : [{ text: mm < geometry.midline ? "L" : "R", at: [0, 0] }];
    return {
      name: `slice ${"xyz"[axis]}`, axis, index, shape, box: backdrop.box, marks: [...sides, place],
      draw: (look, fills) => [
        (backgrounds[look.name] ??= background(look)),
        ...fills.flatMap(([k, colour]) => (shape(k) ? parts.filled(shape(k), colour, backdrop.box, 0.3, 0.8) : [])),
      ],
      pick: (x, y) => labels.values[start + plane.offsetAt(x, y)],
    };
  };
})();
