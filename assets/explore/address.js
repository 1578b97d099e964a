// The address is the state of the Explore page: every control changes it, and every view follows from it.
(() => {
  const explore = (boldtile.explore ??= {});
  const LOOKUP = ["region", "moment"];
  const FILTERS = ["min_rows", "max_rows", "min_time", "max_time", "verdict", "kind", "low", "high", "overlap"];
  const LISTING = [...LOOKUP, ...FILTERS, "metric", "sort", "descending"];
  const SELECTION = ["b", "pin"];
  const ZOOM = ["volumes", "lines"];
  const PREFERENCES = ["view", "brain", "gather", "whole"]; // all that outlives a change of run

  const isHere = () => location.pathname === boldtile.url("/") && document.getElementById("explore");
  const read = () => Object.fromEntries(new URLSearchParams(location.search));
  const pick = (state, keys) => Object.fromEntries(keys.map((key) => [key, state[key]]));
  const cleared = (keys) => pick({}, keys);

  /** A query string of the entries that have a value. */
  function query(entries) {
    const given = Object.entries(entries).filter(([, value]) => value != null && value !== "");
    return String(new URLSearchParams(given)).replaceAll("%2C", ",");
  }

  function write(state, { replace = false, ...cause } = {}) {
    if (!isHere()) return;
    const search = `?${query(state)}`;
    if (search !== location.search) history[replace ? "replaceState" : "pushState"](null, "", search);
    explore.page?.update(cause);
  }

  const change = (changes, options) => write({ ...read(), ...changes }, options);

  /** Go to another run or scan. A selection, a filter or a zoom would mean something else there. */
  const open = (source, options) => write({ ...source, ...pick(read(), PREFERENCES) }, options);

  const pins = (state = read()) => (state.pin ? state.pin.split(",") : []);

  // Within this page, Back, Forward and links only redraw the views. Dash's router would build the page again, and
  // its stores would then repeat what they last held, such as an upload.
  for (const name of ["popstate", "_dashprivate_pushstate"]) {
    const stay = (event) => {
      if (!isHere()) return;
      event.stopImmediatePropagation();
      explore.page?.update();
    };
    addEventListener(name, stay, true);
  }

  explore.address = { LOOKUP, FILTERS, LISTING, SELECTION, ZOOM, read, pick, cleared, query, change, open, pins };
})();
