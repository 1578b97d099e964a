// Pixels to smooth shapes, so that a region's edge is crisp at any size.
(() => {
  const parts = (boldtile.brainParts ??= {});

  function blurred(mask, width, passes) {
    const [field, spare] = [new Float32Array(mask), new Float32Array(mask.length)];
    const end = mask.length - width;
    for (let pass = 0; pass < passes; pass++) {
      for (let p = width; p < end; p++) spare[p] = (field[p - 1] + 2 * field[p] + field[p + 1]) / 4;
      for (let p = width; p < end; p++) field[p] = (spare[p - width] + 2 * spare[p] + spare[p + width]) / 4;
    }
    // No pixel changes sides, so the thinnest region survives.
    for (let p = 0; p < mask.length; p++) field[p] = mask[p] ? Math.max(field[p], 0.56) : Math.min(field[p], 0.48);
    return field;
  }

  /** Walks between inside and outside pixels, noting where the field crosses one half. */
  function loops(mask, field, width) {
    const [found, seen] = [[], new Uint8Array(mask.length)];
    const steps = [-1, width, 1, -width];
    const [stepX, stepY] = [[-1, 0, 1, 0], [0, 1, 0, -1]];
    for (let start = width; start < mask.length - width; start++) {
      if (!mask[start] || mask[start - 1] || seen[start]) continue;
      const loop = [];
      let [p, side] = [start, 0];
      do {
        if (side === 0) seen[p] = 1;
        const out = p + steps[side];
        const share = (field[p] - 0.5) / (field[p] - field[out]);
        loop.push((p % width) + share * stepX[side], Math.floor(p / width) + share * stepY[side]);
        const ahead = steps[(side + 1) & 3];
        if (mask[out + ahead]) (p = out + ahead), (side = (side + 3) & 3);
        else if (mask[p + ahead]) p += ahead;
        else side = (side + 1) & 3;
      } while (p !== start || side !== 0);
      found.push(loop);
    }
    return found;
  }

  function curve(loop, stride, place) {
    const n = loop.length / 2;
    const count = Math.min(n, Math.max(10, Math.round(n / stride)));
    const points = Array.from({ length: count }, (_, k) => {
      const i = 2 * Math.floor((k * n) / count);
      return place(loop[i], loop[i + 1]);
    });
    const text = (x, y) => `${Math.round(x * 100) / 100} ${Math.round(y * 100) / 100}`;
    const halfway = (a, b) => text((a[0] + b[0]) / 2, (a[1] + b[1]) / 2);
    const arcs = points.map((point, k) => `Q${text(point[0], point[1])} ${halfway(point, points[(k + 1) % count])}`);
    return `M${halfway(points.at(-1), points[0])}${arcs.join("")}Z`;
  }

  /**
   * The shape of the pixels in a window for which `inside(i, j)` holds, as `{d}`, an SVG path.
   * Pixel (i, j) lies at `frame.x + i * frame.dx`, and so on. More `smoothing` suits finer pixels.
   */
  parts.outline = ([left, top, right, bottom], inside, frame, smoothing = 1) => {
    const pad = smoothing + 1;
    const width = right - left + 2 * pad;
    const mask = new Uint8Array(width * (bottom - top + 2 * pad));
    for (let j = top; j < bottom; j++)
      for (let i = left, p = (j - top + pad) * width + pad; i < right; i++, p++) if (inside(i, j)) mask[p] = 1;
    const place = (i, j) => [frame.x + (i + left - pad) * frame.dx, frame.y + (j + top - pad) * frame.dy];
    const found = loops(mask, blurred(mask, width, smoothing), width);
    return { d: found.map((loop) => curve(loop, 2 * smoothing - 1, place)).join("") };
  };

  /** A picture whose pixel (i, j) is grey and opacity `shade(i, j)`, packed as `grey + 256 * opacity`. */
  parts.picture = (width, height, shade) => {
    const pixels = new ImageData(width, height);
    const { data } = pixels;
    for (let j = 0, p = 0; j < height; j++)
      for (let i = 0; i < width; i++, p += 4) {
        const value = shade(i, j);
        const grey = value & 255;
        // Slightly cool, like the pages' greys.
        (data[p] = grey), (data[p + 1] = grey + 4), (data[p + 2] = grey + 14), (data[p + 3] = value >> 8);
      }
    const canvas = boldtile.element("canvas", { width, height });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas;
  };
})();
