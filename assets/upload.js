// Drop zones. Files go up in pieces, so size costs no memory, and an interrupted upload resumes where it stopped.
(() => {
  const { request, element } = boldtile;
  const PIECE = 8 * 2 ** 20;
  const PATIENCE = 120; // seconds without an answer

  const megabytes = (bytes) => (bytes / 1e6).toLocaleString("en", { maximumFractionDigits: bytes < 1e7 ? 1 : 0 });

  async function filesUnder(entry) {
    if (entry.isFile) {
      const file = await new Promise((done, fail) => entry.file(done, fail));
      return [{ path: entry.fullPath.slice(1), file }];
    }
    const [reader, found] = [entry.createReader(), []];
    for (let batch; (batch = await new Promise((done, fail) => reader.readEntries(done, fail))).length; ) {
      for (const each of batch) found.push(...(await filesUnder(each)));
    }
    return found;
  }

  const named = (list) => [...list].map((file) => ({ path: file.webkitRelativePath || file.name, file }));

  async function dropped(transfer) {
    const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    return entries.length ? (await Promise.all(entries.map(filesUnder))).flat() : named(transfer.files);
  }

  /** Recognises the same files when they are dropped again, without keeping their names in the browser. */
  function fingerprint(files) {
    let [first, second] = [0, 0];
    for (const letter of files.map(({ path, file }) => `${path}:${file.size}:${file.lastModified}`).join()) {
      first = (first * 31 + letter.codePointAt(0)) % 4294967291;
      second = (second * 65599 + letter.codePointAt(0)) % 4294967279;
    }
    return `upload-${first}-${second}`;
  }

  /** Try again for as long as the server is merely out of reach. */
  async function insist(path, options, say) {
    for (let waited = 0; ; waited++) {
      try {
        return await request(path, options);
      } catch (error) {
        if (error.name === "AbortError" || (error.status && ![502, 503, 504].includes(error.status))) throw error;
        if (waited >= PATIENCE) throw new Error("The server does not answer. Drop the same files again to resume.");
        say("Connection lost. Trying again");
        await new Promise((done) => setTimeout(done, 1000));
      }
    }
  }

  async function send(files, signal, say) {
    const key = fingerprint(files);
    let id = localStorage.getItem(key);
    let received = id && (await request(`/api/uploads/${id}`).catch(() => ({}))).received;
    if (!received) {
      const json = files.map(({ path, file }) => ({ path, size: file.size }));
      ({ id } = await insist("/api/uploads", { method: "POST", json, signal }, say));
      localStorage.setItem(key, id);
      received = files.map(() => 0);
    }
    signal.onabort = () => request(`/api/uploads/${id}`, { method: "DELETE" }).catch(() => {});
    const total = files.reduce((sum, { file }) => sum + file.size, 0);
    for (const [index, { file }] of files.entries()) {
      while (received[index] < file.size) {
        const done = received.reduce((sum, each) => sum + each);
        say(`Uploading: ${megabytes(done)} of ${megabytes(total)} MB`, done / total);
        const body = file.slice(received[index], received[index] + PIECE); // the browser sends it without a copy
        await body.slice(0, 1).arrayBuffer(); // a file that has changed or gone says so here, not as a lost connection
        const path = `/api/uploads/${id}/${index}/${received[index]}`;
        received[index] = (await insist(path, { method: "PUT", body, signal }, say)).received;
      }
    }
    localStorage.removeItem(key);
    return id;
  }

  function build(zone) {
    const picker = (options) => element("input", { type: "file", multiple: true, hidden: true, ...options });
    const button = (textContent, onclick) => element("button", { type: "button", className: "text-button", textContent, onclick });
    const [files, folder] = [picker({ className: "files" }), picker({ webkitdirectory: true })];
    const choices = element("span", {}, button("Choose files", () => files.click()), " or ", button("a folder", () => folder.click()));
    const message = element("span", { className: "message", role: "status" });
    const bar = element("progress", { max: 1, ariaLabel: "Upload" });
    let stop = new AbortController();
    const cancel = button("Cancel", () => stop.abort());
    const hint = element("small", {}, zone.dataset.hint);
    zone.append(element("strong", {}, zone.dataset.title), choices, hint, message, bar, cancel, files, folder);

    function say(text, fraction) {
      message.textContent = text;
      if (fraction !== undefined) bar.value = fraction;
    }

    async function take(chosen) {
      if (zone.dataset.state === "busy") return;
      stop = new AbortController();
      zone.dataset.state = "busy";
      say("Starting", 0);
      try {
        const visible = (await chosen).filter(({ path }) => !/(^|\/)\./.test(path));
        const id = await send(visible, stop.signal, say);
        zone.dataset.state = "";
        say("");
        dash_clientside.set_props(zone.dataset.store, { data: id });
      } catch (error) {
        zone.dataset.state = stop.signal.aborted ? "" : "failed";
        say(stop.signal.aborted ? "" : error.message);
      }
    }

    for (const input of [files, folder]) {
      input.onchange = () => {
        take(named(input.files));
        input.value = ""; // or the same file could not be chosen twice
      };
    }
    zone.take = take;
  }

  // React may mount a zone at any time; its one-off animation says when.
  addEventListener("animationstart", ({ animationName, target }) => {
    if (animationName === "dropzone-mounted" && !target.take) build(target);
  });

  // A page with one zone in sight takes a drop anywhere.
  function zoneFor(event) {
    const zones = [...document.querySelectorAll(".dropzone")].filter((zone) => zone.checkVisibility());
    return event.target.closest?.(".dropzone") ?? (zones.length === 1 ? zones[0] : null);
  }
  for (const name of ["dragover", "dragleave", "drop"]) {
    addEventListener(name, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault(); // or the browser would leave the page for the file
      const zone = zoneFor(event);
      for (const each of document.querySelectorAll(".dropzone")) each.classList.toggle("over", each === zone && name === "dragover");
      if (name === "drop") zone?.take(dropped(event.dataTransfer));
    });
  }
})();
