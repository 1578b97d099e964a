// Choosing files and folders among those that the administrator has opened on the server.
(() => {
  const { request, element } = boldtile;
  const button = (text, onclick, className = "text-button") => element("button", { type: "button", className, onclick }, text);

  boldtile.browseServer = (take) => {
    const [trail, list] = [element("nav", { ariaLabel: "Folders above" }), element("ul", { tabIndex: 0 })];
    const add = button("", null, "add");
    const foot = element("div", { className: "foot" }, button("Cancel", () => dialog.close()), add);
    const dialog = element("dialog", { className: "card server-folders", ariaLabel: "Server folders" }, trail, list, foot);
    dialog.onclose = () => dialog.remove();

    async function show(path) {
      const here = path.at(-1).place;
      const ticked = new Set();
      const label = () => Object.assign(add, { textContent: ticked.size ? `Add ${ticked.size} ticked` : "Add this folder", disabled: !here && !ticked.size });
      add.onclick = () => (take(ticked.size ? [...ticked] : [here]), dialog.close());
      label();
      trail.replaceChildren(...path.flatMap(({ name }, i) => [i ? " / " : "", button(name, () => show(path.slice(0, i + 1)))]));
      const row = (entry) => {
        const tick = element("input", { type: "checkbox", ariaLabel: entry.name });
        tick.onchange = () => (tick.checked ? ticked.add(entry.place) : ticked.delete(entry.place), label());
        if (!entry.folder) return element("li", {}, element("label", {}, tick, entry.name));
        return element("li", {}, tick, button(`${entry.name}/`, () => show([...path, entry])));
      };
      const remark = (text, className = "muted") => element("li", { className }, text);
      list.replaceChildren(remark("Opening"));
      try {
        const { entries, more } = await request(`/api/scans/folder?place=${encodeURIComponent(here)}`);
        list.replaceChildren(...entries.map(row));
        if (more || !entries.length) list.append(remark(more ? `And ${more} more, which adding this folder includes.` : "This folder is empty."));
      } catch (error) {
        list.replaceChildren(remark(error.message, "error"));
      }
    }

    document.body.append(dialog);
    dialog.showModal();
    show([{ name: "Server", place: "" }]);
  };
})();
