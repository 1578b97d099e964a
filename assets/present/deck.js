// A deck of slides that fills the screen, and moving through it.
(() => {
  const present = (boldtile.present ??= {});
  const { element } = boldtile;
  const MOST_DOTS = 16;
  const STEPS = { ArrowRight: 1, ArrowDown: 1, PageDown: 1, ArrowLeft: -1, ArrowUp: -1, PageUp: -1, End: Infinity, Home: -Infinity };
  const NOTHING = { title: "No slide is chosen", sentence: "Tick some under Slides.", details: [] };

  const toggleFullScreen = () => (document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen());

  /** `data` is what `deck` in components/export/drawn.py gives; `source` names the item whose brain it shows. */
  present.deck = (holder, data, source) => {
    const { svg } = boldtile.brainParts;
    const icon = (name) => svg("svg", { class: "deck-icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: data.icons[name] }));
    const button = (name, ariaLabel, onclick) => element("button", { type: "button", ariaLabel, title: ariaLabel, onclick }, icon(name));
    const stage = present.stage(source, icon, data.plotConfig);
    const [heading, labels] = ["deck-title", "deck-labels"].map((className) => element("p", { className }));
    const [dots, place] = [element("div", { className: "dots" }), element("span", { className: "numbers", role: "status" })];
    const [back, on] = [button("left", "Previous slide", () => step(-1)), button("right", "Next slide", () => step(1))];
    const full = Object.assign(button("expand", "Full screen (F)", toggleFullScreen), { hidden: !document.fullscreenEnabled });
    const controls = element("div", { className: "deck-controls" }, dots, back, place, on, full);
    const root = element("div", { className: "deck" }, heading, stage.root, element("div", { className: "deck-foot" }, labels, controls));
    holder.replaceChildren(root);
    let key;

    const shown = () => data.slides.filter((slide) => slide.shown);

    /** Show a slide, even one that is left out; without a key, the same one again. */
    function go(to = key) {
      const slides = shown();
      const slide = data.slides.find((each) => each.key === to) ?? slides[0] ?? NOTHING;
      const at = slides.indexOf(slide);
      key = slide.key;
      heading.textContent = [data.title, data.subject].filter(Boolean).join(" · ");
      labels.replaceChildren(...data.labels.map((label) => element("span", {}, label)));
      place.textContent = at < 0 ? "Left out" : `${at + 1} / ${slides.length}`;
      [back.disabled, on.disabled] = [at === 0, at === slides.length - 1];
      dots.replaceChildren(...(slides.length > MOST_DOTS ? [] : slides).map((each) => element("i", { className: each === slide ? "here" : "" })));
      stage.show(slide, data.arrangement.notes[key]);
      root.dispatchEvent(new CustomEvent("deck-slide", { bubbles: true, detail: { key } }));
    }

    function step(by) {
      const slides = shown();
      const at = slides.findIndex((slide) => slide.key === key);
      go(slides[at < 0 ? 0 : Math.min(Math.max(at + by, 0), slides.length - 1)]?.key ?? null);
    }

    function onKey(event) {
      if (!root.isConnected) return removeEventListener("keydown", onKey);
      const typing = event.target.closest?.("textarea, input, [role=dialog]");
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key in STEPS) step(STEPS[event.key]);
      else if (event.key === " " && !event.target.matches?.("button, a")) stage.play();
      else if (event.key === "f" && !full.hidden) toggleFullScreen();
      else return;
      event.preventDefault();
    }
    addEventListener("keydown", onKey);
    // After a click, Space still plays and the arrow keys still turn the slides.
    root.addEventListener("click", ({ detail }) => detail && document.activeElement.matches("button, input") && document.activeElement.blur());

    return { go, step, icon, shown, stop: stage.stop, key: () => key, replace: (latest) => ((data = latest), go()) };
  };
})();
