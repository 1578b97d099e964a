// What is on display: the scan, the settings, the run's conclusion and its notes. And the user's other scans and runs.
(() => {
  const explore = (boldtile.explore ??= {});
  const { element } = boldtile;
  const button = (properties, ...children) => element("button", { type: "button", ...properties }, ...children);

  function noiseControl({ value, low, high }) {
    const shown = element("output", { className: "numbers" }, value.toFixed(1));
    const slider = element("input", { type: "range", min: low, max: high, step: 0.1, value, ariaLabel: "Noise in the example" });
    slider.oninput = () => (shown.textContent = slider.valueAsNumber.toFixed(1));
    const simulate = () => dash_clientside.set_props("explore-noise", { data: { noise: slider.valueAsNumber, at: Date.now() } });
    let pause; // each press of an arrow key is a change
    slider.onchange = () => (clearTimeout(pause), (pause = setTimeout(simulate, 300)));
    return ["Noise", slider, shown];
  }

  explore.header = (root) => (opened) => {
    const find = (selector) => root.querySelector(selector);
    const write = (selector, text) => Object.assign(find(selector), { textContent: text, title: text });
    write("h1", opened.title);
    write(".settings-shown", opened.settings);
    write(".summary", opened.summary);
    root.dataset.states = opened.has_states;
    find(".example-label").hidden = !opened.simulated;
    if (find(".noise").dataset.scan !== opened.scan) {
      find(".noise").replaceChildren(...(opened.example ? noiseControl(opened.example) : []));
      find(".noise").dataset.scan = opened.scan;
    }
    Object.assign(find("#explore-test"), { hidden: !opened.offer, textContent: opened.offer ?? "" });

    const notes = find(".notes-menu");
    find(".cut-short").hidden = !opened.cut_short;
    find(".cut-short").onclick = (event) => (event.stopPropagation(), (notes.open = true));
    notes.hidden = !opened.notes.length;
    notes.classList.toggle("warning", opened.notes.some((note) => note.level === "warning"));
    notes.querySelector(".label").textContent = `${opened.notes.length} ${opened.notes.length === 1 ? "note" : "notes"}`;
    const warningsFirst = opened.notes.toSorted((a, b) => (b.level === "warning") - (a.level === "warning"));
    notes.querySelector("ul").replaceChildren(...warningsFirst.map(({ text, level }) => element("li", { className: level }, text)));
  };

  function entry(run, current) {
    const when = new Date(run.created * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    const words = [element("strong", {}, run.title), element("small", {}, `${run.settings} · ${when}`)];
    const open = button({ className: "open", onclick: () => explore.address.open({ run: run.id }, { recall: true }) }, ...words);
    const beside = button({ className: "text-button", hidden: !current || run.id === current }, "Side by side");
    beside.dataset.set = `beside=${run.id}&view=`;
    const inUse = [current, explore.address.read().beside].includes(run.id);
    const remove = button({ className: "text-button", hidden: inUse || !run.mine }, "Delete");
    const line = element("li", { ariaCurrent: run.id === current }, open, beside, remove);
    remove.onclick = async () => {
      if (await boldtile.confirmAndDelete("run", [run.id])) line.remove();
    };
    return line;
  }

  explore.library = (root) => {
    const [scans, menu] = [root.querySelector("#explore-scans"), root.querySelector(".history-menu")];
    let opened, newest;
    let visits = 0;
    const fetchScans = explore.feed((list) => {
      newest = Object.fromEntries(list.map(({ id, run }) => [id, run]));
      const known = list.some(({ id }) => id === opened.scan) ? [] : [{ id: opened.scan, name: opened.title }];
      scans.replaceChildren(...[...known, ...list].map(({ id, name }) => new Option(name, id)));
    });
    const fetchRuns = explore.feed((runs) => {
      const entries = runs.map((run) => entry(run, opened?.run));
      menu.querySelector("ul").replaceChildren(...(runs.length ? entries : [element("li", { className: "muted" }, "No runs yet.")]));
    });
    scans.onchange = () => explore.address.open(newest[scans.value] ? { run: newest[scans.value] } : { scan: scans.value });
    menu.ontoggle = () => menu.open && fetchRuns("history", { visit: visits++ }).catch(explore.page.fail);

    return async (latest) => {
      opened = latest;
      root.querySelector(".check").href = boldtile.url(`/scans?scan=${opened.scan}`);
      await fetchScans("scans", { for: opened.id });
      scans.value = opened.scan;
    };
  };
})();
