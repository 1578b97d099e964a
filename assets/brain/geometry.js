// Reads an atlas' geometry, as components/brain/geometry.py writes it.
(() => {
  const parts = (boldtile.brainParts ??= {});
  const TYPES = { uint8: Uint8Array, uint16: Uint16Array, float32: Float32Array };

  /** From a stream of the compressed file. */
  parts.readGeometry = async (stream) => {
    const buffer = await new Response(stream.pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
    let offset = new Uint8Array(buffer).indexOf(10) + 1;
    const header = JSON.parse(new TextDecoder().decode(buffer.slice(0, offset)));
    const arrays = {};
    for (const [name, { type, shape }] of Object.entries(header.arrays)) {
      const bytes = shape.reduce((a, b) => a * b) * TYPES[type].BYTES_PER_ELEMENT;
      arrays[name] = new TYPES[type](buffer.slice(offset, (offset += bytes)));
    }
    const grid = (name) => {
      const { shape } = header.arrays[name];
      return { ...header.grids[name], shape, strides: [shape[1] * shape[2], shape[2], 1], values: arrays[name] };
    };
    const made = new Map();
    return {
      ...header,
      arrays,
      labels: grid("labels"),
      image: grid("image"),
      count: header.arrays.boxes.shape[0],
      /** Whatever is worked out from this geometry is worked out once, for all viewers. */
      once: (key, make) => made.get(key) ?? made.set(key, make()).get(key),
    };
  };

  /** A region's box of voxels, its centre in mm, and its area in each slice along each axis. */
  parts.extent = (geometry, label) =>
    geometry.once(`extent ${label}`, () => {
      const { values, strides, shape, origin, step } = geometry.labels;
      const [x0, x1, y0, y1, z0, z1] = geometry.arrays.boxes.subarray(6 * label - 6, 6 * label);
      const areas = shape.map((n) => new Uint32Array(n));
      const [alongX, alongY, alongZ] = areas;
      for (let x = x0; x < x1; x++)
        for (let y = y0; y < y1; y++)
          for (let z = z0, at = x * strides[0] + y * strides[1]; z < z1; z++)
            if (values[at + z] === label) alongX[x]++, alongY[y]++, alongZ[z]++;
      const size = alongX.reduce((a, b) => a + b);
      const mean = (area) => area.reduce((sum, n, i) => sum + n * i, 0) / size;
      const centre = areas.map((area, axis) => origin[axis] + step[axis] * mean(area));
      return { box: [[x0, x1], [y0, y1], [z0, z1]], areas, size, centre };
    });

  /**
   * A grid seen along an axis. Screen coordinates are mm, x to the right and y down. Left is on the left, and a
   * side view faces left unless `mirrored`. `frame` places pixel (i, j); `at` is its offset in the grid's values.
   */
  parts.plane = (grid, axis, mirrored = false) => {
    const [across, up] = [[1, 2], [0, 2], [0, 1]][axis];
    const sign = axis === 0 && !mirrored ? -1 : 1;
    const [width, height] = [grid.shape[across], grid.shape[up]];
    const [dx, dy] = [grid.step[across], grid.step[up]];
    const column = (voxel) => (sign > 0 ? voxel : width - 1 - voxel);
    const row = (voxel) => height - 1 - voxel;
    const frame = { x: sign * (grid.origin[across] + column(0) * dx), y: -(grid.origin[up] + row(0) * dy), dx, dy };
    const [acrossStride, upStride] = [grid.strides[across], grid.strides[up]];
    return {
      width, height, frame, across, up, column, row,
      box: [frame.x - dx / 2, frame.y - dy / 2, width * dx, height * dy],
      at: (i, j) => column(i) * acrossStride + row(j) * upStride,
      project: (point) => [sign * point[across], -point[up]],
      /** The pixels that a box of voxels covers: left, top, right, bottom, the last two exclusive. */
      window(box) {
        const ends = [column(box[across][0]), column(box[across][1] - 1)];
        return [Math.min(...ends), row(box[up][1] - 1), Math.max(...ends) + 1, row(box[up][0]) + 1];
      },
      offsetAt(x, y) {
        const [i, j] = [Math.round((x - frame.x) / dx), Math.round((y - frame.y) / dy)];
        return i < 0 || j < 0 || i >= width || j >= height ? NaN : this.at(i, j);
      },
    };
  };
})();
