// The list of biclusters, a page at a time: the server filters and sorts, so a million are as quick as ten.
(() => {
  const explore = (boldtile.explore ??= {});
  const { element } = boldtile;
  const number = (value) => value.toLocaleString("en");

  function row({ k, cells, verdict, task, colour }) {
    const ruling = element("td", {}, explore.chip(verdict), task && element("small", { title: task }, task));
    const rank = element("th", { scope: "row" }, element("i", { className: "pin" }), String(k + 1));
    const made = element("tr", { className: task ? "with-task" : "" }, rank, ...cells.map((text) => element("td", {}, text)), ruling);
    made.dataset.k = k;
    if (colour) made.children[2].prepend(element("i", { className: "swatch", style: `background: ${(made.dataset.colour = colour)}` }));
    return made;
  }

  explore.table = (card) => {
    const { address, feed } = explore;
    const find = (selector) => card.querySelector(selector);
    const [body, previous, next] = [find("tbody"), find(".previous"), find(".next")];
    let page, listing, place, selected;

    const fetchPage = feed((answer) => {
      if (answer.offset !== page?.offset) find(".rows").scrollTop = 0;
      page = answer;
      body.replaceChildren(...page.rows.map(row));
      find(".count").textContent = page.count;
      find(".nothing").textContent = page.message;
      find("[data-sort=metric] button").textContent = page.metric.title;
      find("[data-sort=metric]").title = page.metric.help;
      find(".pager").hidden = page.total <= page.size;
      find(".pager .place").textContent = `${number(page.offset + 1)}–${number(page.offset + page.rows.length)}`;
      previous.disabled = page.offset === 0;
      next.disabled = page.offset + page.size >= page.total;
      find(".lookups").replaceChildren(...page.lookups.map(lookup));
    });

    function lookup({ text, keys }) {
      const made = element("button", { type: "button", className: "lookup", title: "Remove this filter" }, element("span", {}, text));
      made.onclick = () => address.change(address.cleared(keys));
      return made;
    }

    function highlight(state, scroll) {
      const pins = address.pins(state);
      for (const each of body.children) {
        const { k } = each.dataset;
        if (each.ariaSelected !== String(k === state.b)) each.ariaSelected = k === state.b;
        each.querySelector(".pin").style.background = pins.includes(k) ? (each.dataset.colour ?? explore.pinColour(pins.indexOf(k))) : "";
        if (scroll && k === state.b) each.scrollIntoView({ block: "nearest" });
      }
      for (const header of card.querySelectorAll("[data-sort]")) {
        const sorted = header.dataset.sort === (state.sort ?? "verdict");
        header.ariaSort = sorted ? (state.descending || !state.sort ? "descending" : "ascending") : null;
      }
    }

    const position = (k) => page?.rows.findIndex((each) => String(each.k) === k) ?? -1;

    async function turn(offset) {
      place = { offset };
      await fetchPage("list", { ...listing, ...place });
      highlight(address.read());
    }

    /** Select the next bicluster in the list, or the previous, turning the page if need be. */
    async function step(by) {
      if (!page?.total) return;
      const at = position(address.read().b);
      const target = at < 0 ? page.offset : page.offset + at + by;
      if (target < 0 || target >= page.total) return;
      if (!page.rows[target - page.offset]) await turn(target - (target % page.size));
      const reached = page.rows[target - page.offset];
      if (reached) address.change({ b: reached.k }, { replace: true });
    }

    body.onclick = (event) => {
      const k = event.target.closest("tr")?.dataset.k;
      if (k) event.shiftKey || event.ctrlKey || event.metaKey ? explore.actions.pin(k) : address.change({ b: k });
    };
    find("thead").onclick = (event) => {
      const header = event.target.closest("[data-sort]");
      if (!header) return;
      const descending = header.ariaSort ? header.ariaSort === "ascending" : "largestFirst" in header.dataset;
      address.change({ sort: header.dataset.sort, descending: descending ? 1 : null });
    };
    previous.onclick = () => turn(page.offset - page.size).catch(explore.page.fail);
    next.onclick = () => turn(page.offset + page.size).catch(explore.page.fail);

    return {
      step,
      first: () => page?.rows[0]?.k,
      holds: (k) => position(k) >= 0,
      /** A new filter or order shows the top of its list; a selection from elsewhere shows the page that holds it. */
      async update(state, source) {
        const latest = { ...source, ...address.pick(state, address.LISTING) };
        const differs = (keys) => keys.some((key) => latest[key] !== listing?.[key]);
        const moved = state.b !== selected || differs(["run", "scan"]);
        if (differs(["run", "scan"]) || (moved && state.b && position(state.b) < 0)) place = { around: state.b };
        else if (differs(address.LISTING)) [place, find(".rows").scrollTop] = [{}, 0];
        [listing, selected] = [latest, state.b];
        await fetchPage("list", { ...listing, ...place });
        highlight(address.read(), moved);
      },
    };
  };
})();
