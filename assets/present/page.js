// The Present page: fetches the deck, follows its verdicts as they come in, and stores what the presenter decides.
(() => {
  const present = (boldtile.present ??= {});
  const { element } = boldtile;
  const POLL = 1500;
  const mounted = new WeakSet();

  async function mount(root) {
    const { source, pins } = root.dataset;
    const [holder, path] = [root.querySelector(".deck-holder"), `/api/present/${source}`];
    const fetchDeck = (version = "") => boldtile.request(`${path}?${new URLSearchParams({ chosen: pins, version })}`);
    const notice = (text) => holder.replaceChildren(element("p", { className: "empty", role: "status" }, text));
    notice("Preparing the slides…");
    let data = await fetchDeck().catch(({ message }) => notice(message));
    if (!data || !root.isConnected) return;

    const deck = present.deck(holder, data, source);
    const arranger = present.arranger(deck, () => data, changed);
    const toggle = root.querySelector(".arrange");
    let [queue, edits] = [Promise.resolve(), 0];

    const publish = () => dash_clientside.set_props("present-arranged", { data: { source, arrangement: structuredClone(data.arrangement) } });
    const store = () => boldtile.request(path, { method: "PUT", json: data.arrangement, keepalive: true });
    const showArranger = (open) => {
      [arranger.root.hidden, toggle.ariaExpanded] = [!open, open];
      toggle.parentNode.classList.toggle("arranging", open);
      arranger.mark();
    };
    /** Requests go one at a time, so that the last edit is the last stored. */
    const inTurn = (work) => (queue = queue.then(work).catch(({ message }) => (arranger.say(message, true), showArranger(true))));

    /** An answer that was overtaken by an edit is asked for again. */
    async function refresh(version) {
      const before = edits;
      const latest = await fetchDeck(version);
      if (!latest || !root.isConnected) return;
      if (edits !== before) return await store(), refresh(version);
      deck.replace((data = latest));
      arranger.draw();
      publish();
    }

    function changed(refetch) {
      const edit = ++edits;
      publish();
      arranger.say("Saving…");
      inTurn(async () => {
        if (edit === edits || refetch) await store();
        if (refetch) await refresh();
        if (edit === edits) arranger.say("Saved");
      });
    }

    async function follow() {
      while (root.isConnected && data.pending) {
        await new Promise((resolve) => setTimeout(resolve, POLL));
        // A lost connection is no reason to interrupt a talk.
        if (root.isConnected) await inTurn(() => refresh(data.version).catch(() => {}));
      }
    }

    function leave() {
      deck.stop();
      if (document.fullscreenElement) document.exitFullscreen();
    }

    root.append(arranger.root);
    root.addEventListener("deck-slide", ({ detail }) => {
      arranger.mark();
      history.replaceState(history.state, "", `#${detail.key ?? ""}`);
    });
    toggle.onclick = () => {
      showArranger(arranger.root.hidden);
      if (arranger.root.hidden) deck.step(0);
    };
    root.querySelector(".save").onclick = ({ currentTarget: button }) => {
      button.ariaBusy = true;
      const download = async () => (await store(), boldtile.save(await boldtile.exported(source, "slides.html"), "boldtile_slides.html"));
      inTurn(download).then(() => (button.ariaBusy = null));
    };
    const link = root.querySelector(".leave");
    link.onclick = (event) => {
      event.preventDefault();
      if (window.navigation?.canGoBack) history.back();
      else boldtile.go(link.getAttribute("href").slice(boldtile.url("/").length));
    };
    new MutationObserver((_, watcher) => root.isConnected || (leave(), watcher.disconnect())).observe(document.body, { childList: true, subtree: true });

    arranger.draw();
    deck.go(deck.shown().find(({ key }) => `#${key}` === location.hash)?.key);
    publish();
    follow();
  }

  const all = document.getElementsByClassName("presenter");
  let presenting = false;

  function mountNew() {
    // The top bar lies under the slides, where the keyboard would still reach it. Its list of jobs shows names.
    if (presenting !== all.length > 0) document.querySelector(".top-bar").style.display = (presenting = !presenting) ? "none" : "";
    for (const root of all) if (!mounted.has(root) && root.querySelector(".leave")) mounted.add(root), mount(root);
  }
  new MutationObserver(mountNew).observe(document.body, { childList: true, subtree: true });
})();
