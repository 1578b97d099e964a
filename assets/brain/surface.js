// The cortex from any angle. It is rasterised here, without WebGL, to a label and a shade for each pixel.
(() => {
  const parts = (boldtile.brainParts ??= {});
  const LIGHT = [-0.25, 0.45, 0.857];
  const RIM = 256 * 120;

  function mesh(geometry, side) {
    return geometry.once(`mesh ${side}`, () => {
      const names = ["points", "faces", "labels", "leads", "depths"];
      const made = Object.fromEntries(names.map((name) => [name, geometry.arrays[`${side}.${name}`]]));
      const { points, faces } = made;
      const normals = new Float32Array(points.length);
      for (let f = 0; f < faces.length; f += 3) {
        const a = 3 * faces[f], b = 3 * faces[f + 1], c = 3 * faces[f + 2];
        for (let k = 0; k < 3; k++) {
          const i = (k + 1) % 3, j = (k + 2) % 3;
          const cross = (points[b + i] - points[a + i]) * (points[c + j] - points[a + j]) - (points[b + j] - points[a + j]) * (points[c + i] - points[a + i]);
          (normals[a + k] += cross), (normals[b + k] += cross), (normals[c + k] += cross);
        }
      }
      return { ...made, normals };
    });
  }

  /** The directions to the right of the screen, to its top, and to the eye. Yaw 0 looks from behind. */
  function axes(yaw, pitch) {
    const [sy, cy, sp, cp] = [Math.sin(yaw), Math.cos(yaw), Math.sin(pitch), Math.cos(pitch)];
    return [[cy, sy, 0], [-sp * sy, sp * cy, cp], [sy * cp, -cy * cp, sp]];
  }

  const dot = (axis, vectors, v) => axis[0] * vectors[3 * v] + axis[1] * vectors[3 * v + 1] + axis[2] * vectors[3 * v + 2];

  /** Each vertex' pixel, nearness to the eye, and light: 1 leaves a colour as it is. */
  function projected({ points, normals, depths }, [right, up, eye], frame) {
    const [x, y, near, light] = Array.from({ length: 4 }, () => new Float32Array(depths.length));
    const lamp = [0, 1, 2].map((k) => LIGHT[0] * right[k] + LIGHT[1] * up[k] + LIGHT[2] * eye[k]);
    for (let v = 0; v < depths.length; v++) {
      x[v] = (dot(right, points, v) - frame.x) / frame.dx;
      y[v] = (-dot(up, points, v) - frame.y) / frame.dy;
      near[v] = dot(eye, points, v);
      const length = Math.sqrt(normals[3 * v] ** 2 + normals[3 * v + 1] ** 2 + normals[3 * v + 2] ** 2);
      const facing = Math.max(dot(lamp, normals, v) / length, 0);
      const shadow = 1 / (1 + Math.exp(-3 * (depths[v] - 0.3)));
      light[v] = (0.56 + 0.48 * facing + 0.1 * facing ** 12) * (1 - 0.24 * shadow);
    }
    return { x, y, near, light };
  }

  function rasterise({ faces, labels, leads }, { x, y, near, light }, raster) {
    const { width, height, nearest, label, shade } = raster;
    for (let f = 0; f < faces.length; f += 3) {
      const a = faces[f], b = faces[f + 1], c = faces[f + 2];
      const area = (x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a]);
      if (area >= 0) continue; // faces away
      const left = Math.max(Math.ceil(Math.min(x[a], x[b], x[c])), 0), right = Math.min(Math.max(x[a], x[b], x[c]), width - 1);
      const top = Math.max(Math.ceil(Math.min(y[a], y[b], y[c])), 0), bottom = Math.min(Math.max(y[a], y[b], y[c]), height - 1);
      for (let j = top; j <= bottom; j++)
        for (let i = left; i <= right; i++) {
          const wa = ((x[b] - i) * (y[c] - j) - (x[c] - i) * (y[b] - j)) / area;
          const wb = ((x[c] - i) * (y[a] - j) - (x[a] - i) * (y[c] - j)) / area;
          const wc = 1 - wa - wb;
          const p = j * width + i, z = wa * near[a] + wb * near[b] + wc * near[c];
          if (wa < -1e-4 || wb < -1e-4 || wc < -1e-4 || z <= nearest[p]) continue;
          nearest[p] = z;
          shade[p] = wa * light[a] + wb * light[b] + wc * light[c];
          // Each corner votes for its label, as strongly as it is near and as that label leads there.
          const va = wa * leads[a], vb = wb * leads[b], vc = wc * leads[c];
          const forA = va + (labels[b] === labels[a] ? vb : 0) + (labels[c] === labels[a] ? vc : 0);
          const forB = vb + (labels[c] === labels[b] ? vc : 0);
          label[p] = labels[forA >= forB && forA >= vc ? a : forB >= vc ? b : c];
        }
    }
  }

  function windows({ width, height, label }) {
    const found = new Map();
    for (let j = 0, p = 0; j < height; j++)
      for (let i = 0; i < width; i++, p++) {
        if (!label[p] || (label[p] === label[p - 1] && label[p] === label[p + 1])) continue;
        const box = found.get(label[p]) ?? found.set(label[p], [i, j, i, j]).get(label[p]);
        (box[0] = Math.min(box[0], i)), (box[2] = Math.max(box[2], i + 1)), (box[3] = j + 1);
      }
    return found;
  }

  /** The smallest box on the screen, in mm, that holds the meshes. */
  function bounds(meshes, [right, up]) {
    let [x0, y0, x1, y1] = [Infinity, Infinity, -Infinity, -Infinity];
    for (const { points, depths } of meshes)
      for (let v = 0; v < depths.length; v++) {
        const x = dot(right, points, v), y = -dot(up, points, v);
        (x0 = Math.min(x0, x)), (x1 = Math.max(x1, x)), (y0 = Math.min(y0, y)), (y1 = Math.max(y1, y));
      }
    return [x0 - 2, y0 - 2, x1 - x0 + 4, y1 - y0 + 4];
  }

  function panel(meshes, camera, box, pixel, borders) {
    const [width, height] = [Math.ceil(box[2] / pixel), Math.ceil(box[3] / pixel)];
    const frame = { x: box[0] + pixel / 2, y: box[1] + pixel / 2, dx: pixel, dy: pixel };
    const size = width * height;
    const [label, shade] = [new Uint16Array(size), new Float32Array(size)];
    const raster = { width, height, label, shade, nearest: new Float32Array(size).fill(-Infinity) };
    for (const each of meshes) rasterise(each, projected(each, camera, frame), raster);

    const smoothing = pixel < 0.5 ? 3 : 2;
    const silhouette = parts.outline([0, 0, width, height], (i, j) => shade[j * width + i], frame, smoothing);
    const shapes = new Map();
    for (const [k, window] of windows(raster))
      shapes.set(k, parts.lazy(() => parts.outline(window, (i, j) => label[j * width + i] === k, frame, smoothing)));
    const image = parts.picture(width, height, (i, j) => {
      const light = shade[j * width + i];
      return !light ? RIM : light < 1 ? 8 + 256 * Math.round(255 * (1 - light)) : 255 + 256 * Math.round(400 * (light - 1));
    });
    const over = () => [
      ...(borders ? [...shapes.values()].map((shape) => ({ shape: shape(), stroke: "#141a2d", alpha: 0.13, width: 0.6 })) : []),
      { image, box: [box[0], box[1], width * pixel, height * pixel] },
    ];
    const shading = parts.lazy(() => ({ layer: [{ clip: silhouette, ops: over() }] }));
    return {
      box,
      draw: (look, fills) => [
        { shape: silhouette, fill: look.cortex },
        ...fills.flatMap(([k, colour]) => (shapes.has(k) ? parts.filled(shapes.get(k)(), colour, box, 0.25) : [])),
        shading(),
      ],
      shape: (k) => shapes.get(k)?.(),
      pick(x, y) {
        const [i, j] = [Math.floor((x - box[0]) / pixel), Math.floor((y - box[1]) / pixel)];
        return label[j * width + i];
      },
    };
  }

  /** One hemisphere, from outside or from the midline. */
  parts.surfacePanel = (geometry, side, medial, fine) =>
    geometry.once(`surface ${side} ${medial} ${fine}`, () => {
      const fromLeft = (side === "left") !== medial;
      const [meshes, camera] = [[mesh(geometry, side)], axes(((fromLeft ? -1 : 1) * Math.PI) / 2, medial ? -0.15 : 0)];
      const made = panel(meshes, camera, bounds(meshes, camera), fine ? 0.45 : 0.8, geometry.count <= 1000);
      const mark = side === "left" ? { text: "L", at: [0, 0] } : { text: "R", at: [1, 0] };
      return { ...made, name: `${side} ${medial ? "medial" : "lateral"}`, marks: [mark] };
    });

  /** Both hemispheres from any angle; `rough` while they are being turned. */
  parts.solidPanel = (geometry, yaw, pitch, rough) => {
    const [meshes, camera] = [["left", "right"].map((side) => mesh(geometry, side)), axes(yaw, pitch)];
    const onScreen = (point) => [dot(camera[0], point, 0), -dot(camera[1], point, 0)];
    const [x, y] = onScreen([0, -18, 16]);
    const box = [x - 100, y - 92, 200, 184];
    // Seen from one side, the far side's letter would lie over the near hemisphere.
    const marks = [["L", -1], ["R", 1]]
      .filter(([, side]) => side * camera[2][0] > -0.5)
      .map(([text, side]) => {
        const [dx, dy] = onScreen([side, 0, 0]);
        return { text, at: side * camera[2][0] > 0.5 ? [dx > 0 ? 1 : 0, 0] : [0.5 + dx / 2, 0.5 + dy / 2] };
      });
    return { ...panel(meshes, camera, box, rough ? 0.7 : 0.32, !rough && geometry.count <= 1000), name: "3d", marks };
  };

  /** Whether a region reaches the cortical surface at all. */
  parts.onSurface = (geometry, label) =>
    geometry.once("on surface", () => new Set([...geometry.arrays["left.labels"], ...geometry.arrays["right.labels"]])).has(label);
})();
