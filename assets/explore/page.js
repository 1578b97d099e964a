// Keeps every visible view in step with the address.
(() => {
  const explore = (boldtile.explore ??= {});
  const POLL = 700; // ms between looks at a run whose verdicts are filling in

  function mount(root) {
    const { address, feed, plot } = explore;
    const find = (selector) => root.querySelector(selector);
    const table = explore.table(find(".list"));
    const filters = explore.filters(find(".filter-menu"));
    const heatmap = explore.heatmap(find(".main .heatmap"), true);
    const chart = explore.chart(find(".main .chart"));
    const beside = explore.beside(find(".beside"));
    const [header, library, details] = [explore.header(root), explore.library(root), explore.details(find(".details"))];
    const brain = boldtile.brain(find("#explore-brain"));
    let opened, timer, shown;
    let offered; // the selection that the page made, for as long as the user makes none
    let [looks, round] = [0, 0];
    let runInForm = JSON.parse(root.dataset.start).run; // a run that is opening, whose settings the form already has

    const fetchOpened = feed((latest) => {
      if (latest.id !== opened?.id) {
        brain.show(latest.id);
        find("#explore-export").dataset.source = latest.id;
      }
      opened = latest;
      header(opened);
      clearTimeout(timer);
      if (opened.testing) timer = setTimeout(refresh, POLL);
    });
    const fetchSelection = feed(async (selection) => {
      details(selection.details);
      find(".courses").dataset.panel = selection.panel;
      heatmap.mark(selection);
      brain.paint(selection.paint);
      beside.mark(selection.beside);
      await plot.draw(find(".courses .plot"), selection.courses);
    });

    function showControls(state) {
      Object.assign(root.dataset, { view: state.view ?? "heatmap", beside: Boolean(state.beside), ran: Boolean(state.run) });
      for (const tab of root.querySelectorAll(".tabs button")) tab.ariaPressed = tab.dataset.set === `view=${state.view ?? ""}`;
      for (const toggle of root.querySelectorAll("[data-toggle]")) toggle.ariaPressed = toggle.dataset.toggle in state;
      if (brain.view !== (state.brain ?? "surface")) brain.setView(state.brain ?? "surface");
      find(".unzoom").hidden = !address.ZOOM.some((key) => key in state);
      const active = address.FILTERS.filter((key) => key in state).length;
      find(".filter-menu .label").textContent = active ? `Filter (${active})` : "Filter";
      find(".filter-menu").classList.toggle("active", active > 0);
      find(".present").href = boldtile.url(`/present?${address.query({ kind: "run", id: state.run, pin: state.pin })}`);
    }

    /** The selection and pins that this run can honour. A run opens on its best bicluster, which verdicts may change. */
    function corrected(state, fresh) {
      const exists = (k) => /^\d+$/.test(k) && k < opened.n;
      const untouched = fresh ? !exists(state.b) || state.b === opened.first : offered && state.b === offered;
      offered = untouched ? opened.first : undefined;
      const b = offered ?? (exists(state.b) ? state.b : undefined);
      const pin = address.pins(state).filter(exists).join() || undefined;
      return b === state.b && pin === state.pin ? null : { b, pin };
    }

    function drawViews(state, source) {
      const current = { ...source, version: opened.version };
      const listing = address.pick(state, address.LISTING);
      const selection = { ...current, ...listing, ...address.pick(state, address.SELECTION) };
      const how = { ...address.pick(state, address.ZOOM), ...(state.gather && { gather: 1, b: state.b }) };
      const courses = { ...address.pick(state, ["view", "gather", "whole", "beside"]), ...plot.size(find(".courses .plot")) };
      filters.update(state, opened);
      return Promise.all([
        fetchSelection("selection", { ...selection, ...courses }),
        table.update(state, current),
        state.view ? chart({ ...selection, view: state.view }) : heatmap.show(source, how),
        state.beside && beside.show(state),
        library(opened),
      ]);
    }

    /** Dash's own controls hear last, because rendering them would hold up the views. */
    let told;
    function tellDash() {
      if (told === opened.id) return;
      told = opened.id;
      dash_clientside.set_props("explore-opened", { data: { scan: opened.scan, run: opened.run } });
      const recalled = { run: opened.run, time: Date.now() };
      if (opened.run && opened.run !== runInForm) dash_clientside.set_props("explore-recalled", { data: recalled });
      runInForm = undefined;
    }

    async function follow({ lookUp, fromForm, recall }, isLatest) {
      const state = address.read();
      const source = state.run ? { run: state.run } : { scan: state.scan };
      const previous = opened?.id;
      if (fromForm) runInForm = state.run;
      if (recall) told = runInForm = undefined;
      showControls(state);
      await fetchOpened("opened", { ...source, looks });
      if (!isLatest()) return;
      root.dataset.state = "shown";
      if (lookUp) offered = undefined;
      const corrections = corrected(state, previous !== opened.id);
      if (corrections) return address.change(corrections, { replace: true });
      try {
        await drawViews(state, source).finally(tellDash);
      } catch (error) {
        if (error.status !== 404 || !state.beside) throw error;
        return address.change({ beside: null }, { replace: true }); // that run has been deleted
      }
      if (lookUp && isLatest() && !table.holds(state.b)) address.change({ b: table.first() }, { replace: true });
    }

    async function update(cause = {}) {
      const { run, scan, job } = address.read();
      if (!root.isConnected) return;
      if (!run && !scan) {
        const start = shown ?? JSON.parse(root.dataset.start);
        if (shown || !start.job || !job) address.change(start, { replace: true });
        return;
      }
      shown = address.read();
      const mine = ++round;
      root.ariaBusy = true;
      await follow(cause, () => mine === round).catch((error) => mine === round && fail(error));
      if (mine === round) root.ariaBusy = false;
    }

    /** Views that could not be fetched are hidden, so that none shows something other than the address says. */
    function fail(error) {
      root.dataset.state = "failed";
      find(".failure p").textContent = error.status ? error.message : "The server does not answer.";
      if (!error.status && error.name !== "TypeError") throw error;
    }

    function refresh() {
      looks++;
      return update();
    }

    find(".rows tbody").addEventListener("pointerdown", () => (offered = undefined));
    find(".retry").onclick = refresh;
    find(".filter-menu").ontoggle = () => opened && filters.update(address.read(), opened);
    root.addEventListener("brain-click", ({ detail }) => explore.actions.lookUp({ region: detail.row }));
    root.addEventListener("brain-view", ({ detail }) => address.change({ brain: detail.view }, { replace: true }));
    plot.lookUpMoments(find(".courses .plot"));
    new ResizeObserver(() => opened && update()).observe(find(".main"));
    new MutationObserver(() => [heatmap, beside].forEach((each) => each.overlay())).observe(document.documentElement, {
      attributeFilter: ["data-mantine-color-scheme"],
    });
    explore.page = { root, table, update, refresh, fail };
    update();
  }

  // React may mount the page at any time; its one-off animation says when.
  addEventListener("animationstart", ({ animationName, target }) => {
    if (animationName === "explore-mounted" && explore.page?.root !== target) mount(target);
  });
})();
