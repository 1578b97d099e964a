// One slide: its words, its brain or chart, and its timeline.
(() => {
  const present = (boldtile.present ??= {});
  const { element } = boldtile;
  const SMALLEST = 0.5;

  /** The largest type at which the words fit. */
  function fit(words) {
    let scale = 1;
    do words.style.setProperty("--fit", scale);
    while (words.scrollHeight > words.clientHeight + 1 && (scale -= 0.04) >= SMALLEST);
    words.tabIndex = scale < SMALLEST ? 0 : -1;
  }

  async function drawChart(holder, { chart: { data, layout }, chart_width }, config) {
    await boldtile.plotly();
    const { clientWidth, clientHeight } = holder;
    if (!clientWidth || !clientHeight) return;
    const scale = Math.min(clientWidth / chart_width, layout.height ? clientHeight / layout.height : Infinity);
    const size = { width: clientWidth / scale, height: layout.height ?? Math.min(clientHeight / scale, 0.7 * chart_width) };
    const plot = element("div", { style: `width: ${size.width}px; height: ${size.height}px` });
    holder.replaceChildren(plot);
    await Plotly.newPlot(plot, data, { ...structuredClone(layout), ...size }, { ...config, responsive: false, staticPlot: true });
    plot.style.scale = scale;
  }

  /** While it is played, a region that moves the opposite way keeps its own colour. */
  function played(paint, levels, keepsColours) {
    const colours = [...levels].map(([row, { colour, level }]) => {
      const own = keepsColours && typeof paint.colours[row] === "string" ? paint.colours[row] : colour;
      return [row, `color-mix(in srgb, ${own} ${Math.round(100 * level)}%, transparent)`];
    });
    return { ...paint, colours: Object.fromEntries(colours) };
  }

  /** The place where slides are shown. One brain serves them all. */
  present.stage = (source, icon, plotConfig) => {
    const words = element("div", { className: "slide-words" });
    const chart = element("div", { className: "slide-chart", role: "img" });
    const brainRoot = element("div", { className: "brain" });
    const root = element("section", { className: "slide", ariaRoleDescription: "slide" }, words, brainRoot, chart);
    const brain = Object.assign(boldtile.brain(brainRoot), { wantsGlass: true });
    let current, timeline, chosenView;
    brainRoot.addEventListener("brain-view", ({ detail }) => (chosenView = detail.view));

    const redrawChart = () => current?.chart && drawChart(chart, current, plotConfig);
    new ResizeObserver(() => fit(words)).observe(words);
    new ResizeObserver(redrawChart).observe(chart);

    function write({ title, sentence, verdict, tone, details }, note) {
      const parts = [
        verdict && element("p", { className: `verdict ${tone}` }, verdict),
        element("h1", {}, title),
        element("p", { className: "sentence" }, sentence.replace(/ ([=<≤]) /g, "\u00a0$1\u00a0")),
        note && element("p", { className: "note" }, note),
        details.length && element("ul", {}, ...details.map((line) => element("li", {}, line))),
      ];
      words.replaceChildren(...parts.filter(Boolean));
    }

    function drawPictures(slide) {
      timeline?.stop();
      timeline?.root.remove();
      chart.replaceChildren();
      chart.ariaLabel = `Chart: ${slide.title}`;
      root.dataset.shows = ["brain", "chart"].filter((name) => slide[name]).join(" ");
      root.dataset.timed = Boolean(slide.timeline);
      const light = (levels) => {
        const { paint } = slide.brain ?? {};
        if (paint) brain.paint(levels ? played(paint, levels, slide.timeline.course.some((value) => value != null)) : paint, Boolean(levels));
      };
      timeline = slide.timeline && present.timeline(slide.timeline, icon, light);
      if (timeline) root.append(timeline.root);
      if (slide.brain) {
        brain.show(source);
        brain.setView(chosenView ?? slide.brain.view);
      }
      light(null);
      redrawChart();
    }

    return {
      root,
      play: () => timeline?.toggle(),
      stop: () => timeline?.stop(),
      show(slide, note) {
        write(slide, note);
        if (slide !== current) drawPictures((current = slide));
        fit(words);
      },
    };
  };
})();
