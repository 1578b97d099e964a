// The scan's time under a slide, and playing through it.
(() => {
  const present = (boldtile.present ??= {});
  const { element } = boldtile;
  const PLAY_SECONDS = 24;
  const FADE = 0.012; // of the scan's length
  const MOST_LANES = 4;

  const clock = (seconds) => `${Math.floor(Math.round(seconds) / 60)}:${String(Math.round(seconds) % 60).padStart(2, "0")}`;
  const clamp = (value) => Math.min(Math.max(value, 0), 1);

  function ticks(length, inSeconds) {
    const steps = inSeconds ? [1, 5, 10, 30, 60, 120, 300, 600, 1800] : [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000];
    const step = steps.find((each) => length / each <= 10) ?? Math.ceil(length / 36_000) * 3600;
    return Array.from({ length: Math.floor(length / step) + 1 }, (_, k) => k * step);
  }

  /** A drawing that is stretched over the scan's length and from -1 to 1. */
  const strip = (length, ...paths) => {
    const { svg } = boldtile.brainParts;
    const drawn = paths.map((attributes) => svg("path", { "vector-effect": "non-scaling-stroke", ...attributes }));
    return svg("svg", { viewBox: `0 -1.1 ${length} 2.2`, preserveAspectRatio: "none", "aria-hidden": true }, ...drawn);
  };
  const box = (start, end, top = -1.1, bottom = 1.1) => `M${start},${top}H${end}V${bottom}H${start}Z`;

  function signal({ course, step, spans, follows_course, fitted }, length) {
    const curve = (from, to, values = course) =>
      values.map((value, t) => {
        const has = (at) => course[at] != null && (at + 0.5) * step >= from && (at + 0.5) * step <= to;
        return has(t) ? `${has(t - 1) ? "L" : "M"}${((t + 0.5) * step).toFixed(2)},${-value}` : "";
      }).join("");
    const colours = [...new Set(spans.map((span) => span[2]))];
    const whole = curve(0, length);
    if (!whole) {
      const height = 2 / Math.max(colours.length, 3);
      const middle = (colour) => (colours.indexOf(colour) - (colours.length - 1) / 2) * height;
      return strip(length, ...spans.map(([start, end, fill]) => ({ d: box(start, end, middle(fill) - 0.4 * height, middle(fill) + 0.4 * height), fill })));
    }
    const marked = colours.flatMap((colour) => {
      const own = spans.filter((span) => span[2] === colour);
      const shade = { d: own.map(([start, end]) => box(start, end)).join(""), fill: colour, opacity: follows_course ? 0 : 0.15 };
      return [shade, { d: own.map(([start, end]) => curve(start, end)).join(""), stroke: colour, class: "strong" }];
    });
    return strip(length, { d: whole, class: "faint" }, ...marked, { d: curve(0, length, fitted), class: "fitted" });
  }

  /** A lane for each condition, or one for all if they are many. */
  function lanes(events, length) {
    const names = [...new Set(events.map((event) => event[2]))];
    const groups = names.length > MOST_LANES ? [["task", events]] : names.map((name) => [name, events.filter((event) => event[2] === name)]);
    return groups.map(([name, own]) => {
      const d = own.map(([start, end]) => box(start, Math.max(end, start + length / 400))).join("");
      return [name.replaceAll("_", " "), strip(length, { d, class: "event" })];
    });
  }

  /** The colour of each region that is lit at a time. */
  function lit({ course, step, spans, follows_course }, length, time) {
    const at = Math.min(Math.max(time / step - 0.5, 0), course.length - 1);
    const value = (course[Math.floor(at)] ?? -1) * (1 - (at % 1)) + (course[Math.ceil(at)] ?? -1) * (at % 1);
    const levels = new Map();
    for (const [start, end, colour, rows] of spans) {
      const inside = clamp(1 + Math.min(time - start, end - time) / (FADE * length));
      const level = inside * (follows_course ? clamp(0.45 + 0.75 * value) : 1);
      for (const row of rows) if (level > (levels.get(row)?.level ?? 0)) levels.set(row, { colour, level });
    }
    return levels;
  }

  /** `light` gets what `lit` gives as the time moves, and null when the slide is at rest again. */
  present.timeline = (timeline, icon, light) => {
    const length = timeline.course.length * timeline.step;
    const words = (time) => (timeline.in_seconds ? clock(time) : `${Math.round(time)}`);
    const now = element("output");
    const head = element("div", { className: "playhead", hidden: true }, now);
    const slider = element("input", { type: "range", min: 0, max: length, step: "any", value: 0, ariaLabel: "Moment of the scan" });
    const button = element("button", { type: "button", className: "play", title: "Space" });
    let frame;

    const label = () => button.replaceChildren(icon(frame ? "pause" : "play"), frame ? "Pause" : "Play");
    function seek(time) {
      head.hidden = time === null;
      slider.value = time ?? 0;
      head.style.left = `${(100 * time) / length}%`;
      slider.ariaValueText = now.textContent = words(time ?? 0);
      light(time === null ? null : lit(timeline, length, time));
    }
    function stop() {
      cancelAnimationFrame(frame);
      frame = null;
      label();
    }
    function toggle() {
      if (frame) return stop();
      const [from, began] = [slider.valueAsNumber < 0.999 * length ? slider.valueAsNumber : 0, performance.now()];
      const advance = () => {
        const time = from + ((performance.now() - began) / 1000 / PLAY_SECONDS) * length;
        if (time >= length) return stop(), seek(null);
        frame = requestAnimationFrame(advance);
        seek(time);
      };
      advance();
      label();
    }
    button.onclick = toggle;
    slider.oninput = () => (stop(), seek(slider.valueAsNumber));
    label();

    const hasCurve = timeline.course.some((value) => value != null);
    const rows = [...lanes(timeline.events, length), [timeline.label || (hasCurve ? "Their signal" : "Findings"), signal(timeline, length)]];
    const marks = ticks(length, timeline.in_seconds).map((time) => element("span", { style: `left: ${(100 * time) / length}%` }, words(time)));
    const root = element("div", { className: "slide-time" },
      button,
      element("div", { className: "lane-names" }, ...rows.map(([name]) => element("span", { title: name }, name)), element("span", {}, timeline.in_seconds ? "Minutes" : "Image")),
      element("div", { className: "lanes" }, ...rows.map(([, drawn]) => drawn), element("div", { className: "ticks" }, ...marks), head, slider),
    );
    return { root, toggle, stop };
  };
})();
