// The Scans page's list: search, ticks, renaming and deleting, and which scan is on display.
(() => {
  const { request, element } = boldtile;
  const button = (text, onclick, className = "text-button") => element("button", { type: "button", className, onclick }, text);
  const send = (store, data) => dash_clientside.set_props(store, { data: { ...data, at: Date.now() } });
  let page;

  function mount(root, start) {
    let [scans, current] = [[], start.scan];
    const ticked = new Set(); // in the order of ticking, which is the order of joining
    const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search scans", oninput: draw });
    const all = element("input", { type: "checkbox", ariaLabel: "Tick all listed scans" });
    const [list, actions] = [element("ul", { className: "scan-list" }), element("div", { className: "scan-actions" })];
    const atlases = element("details", { className: "scan-atlases" });
    const browse = start.folders ? button("Browse the server", () => boldtile.browseServer((places) => send("scans-order", { places }))) : "";
    root.querySelector(".scan-library").replaceChildren(browse, element("div", { className: "scan-search" }, all, search), actions, list, atlases);

    function say(sentences) {
      const place = root.querySelector(".scan-skipped");
      const lines = element("ul", { tabIndex: 0 }, ...sentences.map((text) => element("li", {}, text)));
      place.replaceChildren(...(sentences.length ? [lines, button("Dismiss", () => say([]))] : []));
    }
    const attempt = (work) => work.catch((error) => say([error.message]));

    function listed() {
      const words = search.value.toLowerCase().split(/\s+/);
      return scans.filter((scan) => words.every((word) => `${scan.name} ${scan.words}`.toLowerCase().includes(word)));
    }

    function open(id) {
      if (!root.isConnected || !root.querySelector("#scans-check")) return; // the user has left meanwhile
      if (location.pathname !== boldtile.url("/scans")) return; // after Back, the URL changes before the page does
      current = id;
      history.replaceState({}, "", boldtile.url(id ? `/scans?scan=${id}` : "/scans"));
      root.querySelector("#scans-check").ariaBusy = true;
      send("scans-open", { id: id ?? "" });
      for (const line of list.children) line.ariaCurrent = line.dataset.id === id;
    }
    const check = root.querySelector("#scans-check"); // kept, because leaving the page changes it once more
    new MutationObserver(() => (check.ariaBusy = false)).observe(check, {
      childList: true,
      subtree: true,
      attributeFilter: ["data-shown"],
    });

    function row(scan) {
      const tick = element("input", { type: "checkbox", checked: ticked.has(scan.id), ariaLabel: `Tick ${scan.name}` });
      tick.onchange = () => (tick.checked ? ticked.add(scan.id) : ticked.delete(scan.id), drawActions());
      const opener = button(element("strong", {}, scan.name), () => open(scan.id), "open");
      opener.append(element("small", { className: scan.asks ? "asks" : "" }, scan.words));
      const line = element("li", { ariaCurrent: scan.id === current, title: scan.name }, tick, opener);
      line.dataset.id = scan.id;
      return line;
    }

    function draw() {
      const shown = listed();
      search.parentElement.hidden = !scans.length;
      list.replaceChildren(...(shown.length || !scans.length ? shown.map(row) : [element("li", { className: "muted" }, "No scan matches.")]));
      drawActions();
    }

    all.onchange = () => {
      const inOrder = listed().sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
      for (const { id } of inOrder) all.checked ? ticked.add(id) : ticked.delete(id);
      draw();
    };

    function imitate(ids) {
      const risk = "You confirmed that the scan on display is in its atlas' space. Confirm that for the ticked scans too?";
      if (!scans.find(({ id }) => id === current).confirmed || confirm(risk)) send("scans-order", { imitate: ids });
    }

    function drawActions() {
      const listedIds = new Set(listed().map(({ id }) => id));
      const ids = [...ticked].filter((id) => listedIds.has(id));
      const hiddenCount = ticked.size - ids.length;
      function joinScans() {
        send("scans-order", { join: ids });
        ticked.clear();
        draw();
      }
      const joining = Object.assign(button("Join", joinScans), { title: "As runs of one scan, in the order of ticking" });
      const copying = Object.assign(button("Read like this", () => imitate(ids)), { title: "With the settings of the scan on display" });
      all.checked = ids.length > 0 && ids.length === listedIds.size;
      const offered = [`${ids.length} ticked`, ids.length > 1 ? joining : "", copying, button("Delete", () => remove(ids))];
      const hiddenNote = element("small", {}, `The search hides ${hiddenCount} ticked, which no action includes.`);
      actions.replaceChildren(...(ids.length ? offered : []), ...(hiddenCount ? [hiddenNote] : []));
    }

    async function remove(ids) {
      const own = scans.filter((scan) => scan.mine && ids.includes(scan.id));
      if (!own.length) return say(["Only its owner can delete a shared scan."]);
      if (await boldtile.confirmAndDelete("scan", own.map(({ id }) => id))) await refresh();
    }

    function atlasRow({ id, name, words, mine }) {
      const forget = async () => {
        if (await boldtile.confirmAndDelete("atlas", [id])) await refresh(current);
      };
      return element("div", {}, element("span", { title: name }, name), element("small", {}, words), mine ? button("Delete", forget) : "");
    }

    function rename(heading) {
      const [id, maxLength] = [current, Number(heading.parentElement.dataset.longestName)];
      const field = element("input", { value: heading.textContent, maxLength, ariaLabel: "Name of the scan" });
      field.onkeydown = ({ key }) => {
        if (key === "Escape") field.value = heading.textContent;
        if (key === "Escape" || key === "Enter") field.blur();
      };
      field.onblur = async () => {
        field.remove();
        if (field.value === heading.textContent) return;
        await attempt(request(`/api/scans/${id}/name`, { method: "PUT", json: field.value }));
        await refresh(current);
      };
      heading.before(field);
      field.select();
      field.focus();
    }

    root.onclick = ({ target }) => {
      const action = target.closest("[data-do]")?.dataset.do;
      if (action === "delete") remove([current]);
      if (action === "rename") rename(root.querySelector(".scan-head h2"));
    };

    /** Fetch the list. Show `wanted` afresh or, if the scan on display is gone, the newest. */
    async function refresh(wanted) {
      const library = await request("/api/scans");
      if (!root.isConnected) return;
      scans = library.scans;
      const exists = (id) => scans.some((scan) => scan.id === id);
      for (const id of ticked) if (!exists(id)) ticked.delete(id);
      atlases.hidden = !library.atlases.length;
      atlases.replaceChildren(element("summary", {}, `Your atlases (${library.atlases.length})`), ...library.atlases.map(atlasRow));
      draw();
      if (exists(wanted)) open(wanted);
      else if (!exists(current)) open(scans[0]?.id);
    }

    // Jobs that the page's own panel does not follow end in the top bar.
    const others = new MutationObserver(() => (root.isConnected ? attempt(refresh()) : others.disconnect()));
    others.observe(document.getElementById("job-list"), { childList: true });
    attempt(refresh(current));
    return { finished: ({ open: id, skipped }) => (say(skipped), attempt(refresh(id ?? current))) };
  }

  dash_clientside.scans = {
    mount: (start) => ((page = mount(document.querySelector(".scans"), start)), dash_clientside.no_update),
    finished: (result) => void (result && page.finished(result)),
  };
})();
