// Runs before the first paint and before every other script: the theme, and the helpers that they share.
(() => {
  const stored = localStorage.getItem("mantine-color-scheme-value");
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  document.documentElement.dataset.mantineColorScheme = ["light", "dark"].includes(stored) ? stored : preferred;

  const base = new URL("..", document.currentScript.src).pathname;
  const boldtile = (window.boldtile ??= {});
  window.dash_clientside ??= {};

  /** The address of a path such as "/api/jobs", under whatever prefix the app is served. */
  boldtile.url = (path) => base + path.replace(/^\//, "");

  /** Open another page without loading the app again, as a dcc.Link does. */
  boldtile.go = (path) => {
    history.pushState({}, "", boldtile.url(path));
    dispatchEvent(new CustomEvent("_dashprivate_pushstate"));
    scrollTo(0, 0);
  };

  // Once the session is over, the page's requests wait: each would be refused, and its reload would overtake the
  // navigation under way. They go on if the user stops that navigation and stays. Dash's own requests pass here too.
  let leaving;
  function holdRequests() {
    leaving ??= new Promise((resume) => {
      for (const kind of ["pointerdown", "keydown"]) addEventListener(kind, resume, { once: true, capture: true });
    }).then(() => (leaving = undefined));
  }
  addEventListener("submit", ({ target }) => target.id === "sign-out" && holdRequests());

  const send = window.fetch;
  window.fetch = async (...request) => {
    if (leaving) await leaving;
    const response = await send(...request);
    if (response.status === 401) {
      if (!leaving) location.reload(); // leads to the sign-in page, and back
      holdRequests();
      await leaving;
    }
    return response;
  };

  /** Fetch JSON. A refusal throws an Error with the server's words and its `status`; a lost connection has none. */
  boldtile.request = async (path, { json, ...options } = {}) => {
    const body = json === undefined ? {} : { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } };
    const response = await fetch(boldtile.url(path), { ...body, ...options });
    if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
    return response.json();
  };

  // A link to the page that is open would build it anew, and Dash would then replay its last upload or order.
  addEventListener(
    "click",
    (event) => {
      const link = event.target.closest?.(".top-bar nav a, .top-bar a.brand");
      if (link?.pathname !== location.pathname || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      event.stopPropagation();
    },
    true,
  );

  // The top bar's menus close on a click elsewhere.
  addEventListener("click", ({ target }) => {
    for (const menu of document.querySelectorAll(".top-bar details[open]")) menu.open = menu.contains(target);
  });
})();
