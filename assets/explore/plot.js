// Plotly without Dash in between, whose round trip alone would take longer than a selection may.
(() => {
  const explore = (boldtile.explore ??= {});

  const size = (holder) => ({ width: holder.clientWidth, height: holder.clientHeight });

  /** Draw a figure so that it fills `holder`. A point whose `customdata` is a query string changes the address. */
  async function draw(holder, { data, layout }, config = {}) {
    await boldtile.plotly();
    if (!holder.clientWidth || !holder.clientHeight) return;
    const first = !holder.data;
    const shared = JSON.parse(holder.closest("#explore").dataset.plotConfig);
    await Plotly.react(holder, data, { ...layout, ...size(holder) }, { ...shared, responsive: false, ...config });
    if (!first) return;
    holder.on("plotly_click", ({ points }) => {
      const link = points.find((point) => point.customdata)?.customdata;
      if (link) explore.actions.apply(link);
    });
  }

  /** The plotting area within `holder`, and conversions between its pixels and the axes of `trace`, or the first. */
  function frame(holder, trace = {}) {
    const { margin, width, height } = holder.layout;
    const [xaxis, yaxis] = ["xaxis", "yaxis"].map((axis) => holder.layout[axis + (trace[axis]?.slice(1) ?? "")]);
    const [[start, stop], full] = [xaxis.domain ?? [0, 1], width - margin.l - margin.r];
    const [left, inner] = [margin.l + full * start, height - margin.t - margin.b];
    const [low, high] = yaxis.domain ?? [0, 1];
    const box = { left, top: margin.t + inner * (1 - high), width: full * (stop - start), height: inner * (high - low) };
    const [[x0, x1], [y1, y0]] = [xaxis.range, yaxis.range];
    return {
      ...box,
      x: (value) => left + ((value - x0) / (x1 - x0)) * box.width,
      y: (value) => box.top + ((value - y0) / (y1 - y0)) * box.height,
      /** The axes' values under the pointer; `y` is undefined above and below the area. Null beside it. */
      under(event) {
        const corner = holder.getBoundingClientRect();
        const across = (event.clientX - corner.left - left) / box.width;
        const down = (event.clientY - corner.top - box.top) / box.height;
        if (across < 0 || across >= 1) return null;
        return { x: x0 + across * (x1 - x0), y: down >= 0 && down < 1 ? y0 + down * (y1 - y0) : undefined };
      },
    };
  }

  /** Clear a canvas that lies over a plot, and return its context, which counts in CSS pixels. */
  function pen(canvas) {
    Object.assign(canvas, { width: canvas.clientWidth * devicePixelRatio, height: canvas.clientHeight * devicePixelRatio });
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
  }

  /** Call `then` for a press and release in one place. Plotly covers the page during a drag, and so hides clicks. */
  function onTap(holder, then) {
    holder.addEventListener("pointerdown", (down) => {
      const still = (up) => Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY) < 5;
      if (down.button === 0) addEventListener("pointerup", (up) => still(up) && then(up), { once: true });
    });
  }

  /** A click anywhere in a figure with a time axis looks up that moment, unless it falls on a point with a link. */
  function lookUpMoments(holder, where = () => true) {
    onTap(holder, (event) => {
      const step = holder.layout?.meta?.step;
      const at = step && frame(holder).under(event);
      if (at && where(at)) explore.actions.lookUp({ moment: Math.floor(at.x / step) });
    });
  }

  explore.plot = { size, draw, frame, pen, onTap, lookUpMoments };
})();
