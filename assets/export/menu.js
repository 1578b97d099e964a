// The export menu: any button of class "export-button" opens it, for the item in its `data-source`.
(() => {
  const { element } = boldtile;

  /** Hand a file to the browser's downloads. */
  boldtile.save = (blob, download) => {
    const href = URL.createObjectURL(blob);
    element("a", { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };

  boldtile.exported = async (source, name, query = "") => {
    const response = await fetch(boldtile.url(`/api/export/${source}/file/${encodeURIComponent(name)}${query}`));
    if (!response.ok) throw new Error(await response.text());
    return response.blob();
  };

  /** What the page has selected and pinned: the button's `data-chosen`, or else the address' `b` and `pin`. */
  function chosen(button) {
    const address = new URLSearchParams(location.search);
    return button.dataset.chosen ?? ["b", "pin"].flatMap((key) => address.get(key) ?? []).join();
  }

  function sections(listing, source, query, say) {
    function saver(title, savedAs, make) {
      const format = savedAs.endsWith(".nii.gz") ? "NIfTI" : savedAs.split(".").at(-1).toUpperCase();
      const button = element("button", { type: "button", ariaLabel: `${title}, ${format}` }, format);
      button.onclick = async () => {
        if (button.ariaBusy) return;
        button.ariaBusy = true;
        say(`Making ${savedAs}…`);
        try {
          boldtile.save(await make(), savedAs);
          say(`Saved ${savedAs}`);
        } catch ({ message }) {
          say(message, true);
        }
        button.ariaBusy = null;
      };
      return button;
    }
    const row = (title, ...buttons) => element("li", {}, element("span", { title }, title), ...buttons);
    const file = ({ name, title, savedAs }) => row(title, saver(title, savedAs, () => boldtile.exported(source, name, query)));
    const figure = ({ name, title, savedAs }) => {
      const fetched = () => boldtile.request(`/api/export/${source}/figure/${encodeURIComponent(name)}${query}`);
      const as = (format) => saver(title, `${savedAs}.${format}`, async () => boldtile.pictures[format](await fetched(), source));
      return row(title, as("svg"), as("png"));
    };
    const section = (title, rows) => (rows.length ? element("section", {}, element("h3", {}, title), element("ul", {}, ...rows)) : []);
    const [documents, ...others] = listing.files.map(([title, files]) => section(title, files.map(file)));
    const figures = section("Figures (PNG at 300 dpi)", listing.figures.map(figure));
    return [[documents, ...others], [figures]].map((column) => element("div", {}, ...column.flat()));
  }

  /** Each opening has its own dialog, so that a late answer never shows under another result. */
  async function open(button) {
    const [{ source }, query] = [button.dataset, `?${new URLSearchParams({ chosen: chosen(button) })}`];
    const [subject, status] = [element("span", { className: "muted" }), element("p", { role: "status" })];
    const say = (textContent, failed = false) => Object.assign(status, { textContent, className: failed ? "error" : "muted" });
    const close = element("button", { type: "button", className: "text-button", onclick: () => dialog.close() }, "Close");
    const body = element("div", { className: "export-files" }, element("progress", { ariaLabel: "Listing the files" }));
    const content = element("div", {}, element("div", { className: "export-head" }, element("h2", {}, "Export"), subject, close), body, status);
    const dialog = element("dialog", { className: "export-menu", ariaLabel: "Export" }, content);
    const leaving = new AbortController();
    addEventListener("popstate", () => dialog.close(), { signal: leaving.signal });
    Object.assign(dialog, {
      onclose: () => (dialog.remove(), leaving.abort()),
      onclick: ({ target }) => target === dialog && dialog.close(),
      onkeydown: (event) => event.stopPropagation(), // the page's shortcuts would change the selection behind it
    });
    document.body.append(dialog);
    dialog.showModal();
    try {
      const listing = await boldtile.request(`/api/export/${source}${query}`);
      subject.textContent = listing.subject;
      body.replaceChildren(...sections(listing, source, query, say));
    } catch ({ message }) {
      body.replaceChildren();
      say(message, true);
    }
  }

  document.addEventListener("click", ({ target }) => {
    const button = target.closest?.(".export-button");
    if (button?.dataset.source) open(button);
  });
})();
