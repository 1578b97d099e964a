// A chart of the listed biclusters. The traces that show the selection go on a canvas above it, so that Plotly
// redraws only when the list changes.
(() => {
  const explore = (boldtile.explore ??= {});

  /** What `marks.highlight` allows: lines with gaps, which may be filled, or dots and rings of one size and colour. */
  function paint(pen, frame, { x, y, mode, line, marker, fillcolor }) {
    pen.beginPath();
    x.forEach((_, i) => {
      if (x[i] === null) return;
      const point = [frame.x(x[i]), frame.y(y[i])];
      if (mode === "markers") pen.moveTo(point[0] + marker.size / 2, point[1]), pen.arc(...point, marker.size / 2, 0, 2 * Math.PI);
      else x[i - 1] == null ? pen.moveTo(...point) : pen.lineTo(...point);
    });
    const ring = marker?.symbol === "circle-open";
    const [fill, edge] = ring ? [null, { ...marker.line, color: marker.color }] : [marker?.color ?? fillcolor, line];
    if (fill) Object.assign(pen, { fillStyle: fill }).fill();
    if (edge?.width) Object.assign(pen, { strokeStyle: edge.color, lineWidth: edge.width }).stroke();
  }

  explore.chart = (pane) => {
    const { plot, feed } = explore;
    const [holder, canvas] = pane.children;
    let drawn;

    const fetchChart = feed(async ({ data, layout }) => {
      const base = { data: data.filter((trace) => trace.meta !== "highlight"), layout };
      const wanted = JSON.stringify([base, plot.size(holder)]);
      if (wanted !== drawn) await plot.draw(holder, base);
      drawn = wanted;
      const pen = plot.pen(canvas);
      if (!holder.layout) return;
      for (const trace of data) if (trace.meta === "highlight") paint(pen, plot.frame(holder, trace), trace);
    });
    plot.lookUpMoments(holder, (at) => at.y === undefined);

    return (parameters) => fetchChart("chart", { ...parameters, ...plot.size(holder) });
  };
})();
