// The panel in which the presenter picks and orders slides and writes notes.
(() => {
  const present = (boldtile.present ??= {});
  const { element } = boldtile;

  /** It edits `data()` in place, and then calls `changed`, with true if the slides must be fetched again. */
  present.arranger = (deck, data, changed) => {
    const list = element("ol");
    const names = element("input", { type: "checkbox" });
    const status = element("p", { className: "muted", role: "status" });
    const root = element("aside", { className: "arranger", ariaLabel: "Slides", hidden: true },
      element("h2", {}, "Slides"), element("label", {}, names, "Show subject and file names"), list, status,
    );
    names.onchange = () => ((data().arrangement.names = names.checked), changed(true));

    /** Past the neighbour of the same kind: slides that are left out are listed after the others. */
    function move(slide, by) {
      const { slides, arrangement } = data();
      const shown = deck.shown();
      const other = shown[shown.indexOf(slide) + by];
      if (!other) return;
      const [from, to] = [slides.indexOf(slide), slides.indexOf(other)];
      [slides[from], slides[to]] = [other, slide];
      arrangement.order = slides.map(({ key }) => key);
      commit(slide);
    }

    function commit(slide) {
      draw();
      deck.go(slide.key);
      changed();
    }

    function row(slide) {
      const { arrangement, longestNote } = data();
      const name = [slide.title, slide.label].filter(Boolean).join(", ");
      const tick = element("input", { type: "checkbox", name: "tick", checked: slide.shown, ariaLabel: `Show: ${name}` });
      tick.onchange = () => ((arrangement.shown[slide.key] = slide.shown = tick.checked), commit(slide));
      const about = element("small", {}, [slide.label, slide.verdict].filter(Boolean).join(" · "));
      const open = element("button", { type: "button", name: "open", onclick: () => deck.go(slide.key) }, slide.title, about);
      const moves = [["up", -1], ["down", 1]].map(([way, by]) =>
        element("button", { type: "button", name: way, hidden: !slide.shown, ariaLabel: `Move ${way}: ${name}`, onclick: () => move(slide, by) }, deck.icon(way)),
      );
      const value = arrangement.notes[slide.key] ?? "";
      const note = element("textarea", { name: "note", value, rows: 2, maxLength: longestNote, placeholder: "A note to show on this slide", ariaLabel: `Note on: ${name}` });
      note.oninput = () => ((arrangement.notes[slide.key] = note.value), deck.go(), changed());
      const made = element("li", { className: slide.shown ? "" : "left-out" }, tick, open, ...moves, note);
      made.dataset.key = slide.key;
      return made;
    }

    function mark() {
      for (const each of list.children) each.ariaCurrent = each.dataset.key === deck.key() || null;
      list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    }

    function draw() {
      const focused = list.contains(document.activeElement) && document.activeElement;
      names.checked = data().arrangement.names;
      list.replaceChildren(...[...deck.shown(), ...data().slides.filter((slide) => !slide.shown)].map(row));
      mark();
      const again = focused && [...list.children].find((each) => each.dataset.key === focused.parentNode.dataset.key);
      if (again) again.querySelector(`[name=${focused.name}]`).focus();
    }

    const say = (textContent, failed) => Object.assign(status, { textContent, className: failed ? "error" : "muted" });
    return { root, draw, mark, say };
  };
})();
