// A drawing is a list of operations, which goes to a canvas or to SVG alike:
//   {shape, fill, stroke, width, alpha}   {image, box}   {text, x, y, ...}   {clip, ops}   {place, ops}   {layer}
// `place` is [scale, x, y]. A `layer` never changes, so a canvas keeps a bitmap of it. Line widths are in pixels.
(() => {
  const parts = (boldtile.brainParts ??= {});
  const FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Roboto, sans-serif";

  parts.lazy = (make) => {
    let value;
    return () => (value ??= make());
  };

  /** A region in one colour, or striped in several, with an edge that parts it from its neighbours. */
  parts.filled = (shape, colour, [x, y, width, height], edge, alpha = 1) => {
    const colours = [colour].flat();
    const rim = { shape, stroke: "#141a2d", alpha: edge, width: 0.6 };
    if (colours.length === 1) return [{ shape, fill: colours[0], alpha }, rim];
    const band = width / 45;
    const stripes = colours.map((fill, k) => {
      let d = "";
      for (let at = k * band; at < width + height; at += band * colours.length) d += `M${x + at},${y}h${band}l${-height},${height}h${-band}Z`;
      return { shape: { d }, fill, alpha };
    });
    return [{ clip: shape, ops: stripes }, rim];
  };

  const font = (op) => `${op.weight ?? 400} ${op.size}px ${FONT}`;
  const ruler = parts.lazy(() => boldtile.element("canvas").getContext("2d"));
  parts.textWidth = (text, size) => Object.assign(ruler(), { font: font({ size }) }).measureText(text).width;

  const path = (shape) => (shape.path ??= new Path2D(shape.d));
  const bitmaps = new WeakMap();

  function drawLayer(context, op, scale, box) {
    const whole = context.getTransform();
    const [left, top] = [Math.floor(whole.a * box[0] + whole.e) - 2, Math.floor(whole.d * box[1] + whole.f) - 2];
    const kept = bitmaps.get(op) ?? bitmaps.set(op, new Map()).get(op);
    const key = `${whole} ${scale}`;
    if (!kept.has(key)) {
      if (kept.size > 3) kept.clear();
      const canvas = boldtile.element("canvas", { width: whole.a * box[2] + 6, height: whole.d * box[3] + 6 });
      const own = canvas.getContext("2d");
      own.setTransform(whole.a, 0, 0, whole.d, whole.e - left, whole.f - top);
      parts.toCanvas(own, op.layer, scale, box);
      kept.set(key, canvas);
    }
    context.resetTransform();
    context.drawImage(kept.get(key), left, top);
  }

  parts.toCanvas = (context, ops, scale = 1, box = null) => {
    for (const op of ops) {
      context.save();
      context.globalAlpha = op.alpha ?? 1;
      if (op.fill) context.fillStyle = op.fill;
      if (op.layer) drawLayer(context, op, scale, box);
      else if (op.place) {
        context.transform(op.place[0], 0, 0, op.place[0], op.place[1], op.place[2]);
        parts.toCanvas(context, op.ops, op.place[0], op.box);
      } else if (op.clip) {
        context.clip(path(op.clip), "evenodd");
        parts.toCanvas(context, op.ops, scale, box);
      } else if (op.image) context.drawImage(op.image, ...op.box);
      else if (op.shape) {
        if (op.fill) context.fill(path(op.shape), "evenodd");
        if (op.stroke) Object.assign(context, { strokeStyle: op.stroke, lineWidth: op.width / scale, lineJoin: "round" }).stroke(path(op.shape));
      } else Object.assign(context, { font: font(op), textAlign: op.align ?? "start" }).fillText(op.text, op.x, op.y);
      context.restore();
    }
  };

  /** An SVG element. Attributes that are undefined are left out, and strings stay text. */
  parts.svg = (tag, attributes = {}, ...children) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) if (value !== undefined) element.setAttribute(name, value);
    element.append(...children);
    return element;
  };

  let clips = 0;
  function toElement(op, scale) {
    const { svg } = parts;
    const inner = (ops, at = scale) => ops.map((each) => toElement(each, at));
    if (op.layer) return svg("g", {}, ...inner(op.layer));
    if (op.place) return svg("g", { transform: `translate(${op.place.slice(1)}) scale(${op.place[0]})` }, ...inner(op.ops, op.place[0]));
    if (op.clip) {
      const id = `brain-clip-${++clips}`;
      const clip = svg("clipPath", { id }, svg("path", { d: op.clip.d, "clip-rule": "evenodd" }));
      return svg("g", {}, clip, svg("g", { "clip-path": `url(#${id})` }, ...inner(op.ops)));
    }
    if (op.image) {
      const [x, y, width, height] = op.box;
      const image = svg("image", { x, y, width, height, preserveAspectRatio: "none" });
      // Some drawing programs read only the older spelling of the link.
      image.setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", op.image.toDataURL());
      return image;
    }
    if (op.shape) {
      const line = op.stroke && { stroke: op.stroke, "stroke-width": op.width / scale, "stroke-linejoin": "round" };
      return svg("path", { d: op.shape.d, fill: op.fill ?? "none", "fill-rule": "evenodd", opacity: op.alpha, ...line });
    }
    const anchor = op.align === "center" ? "middle" : op.align;
    return svg("text", { x: op.x, y: op.y, fill: op.fill, "font-size": op.size, "font-weight": op.weight, "text-anchor": anchor }, op.text);
  }

  parts.toSvg = (ops, width, height) =>
    parts.svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT }, ...ops.map((op) => toElement(op, 1)));
})();
