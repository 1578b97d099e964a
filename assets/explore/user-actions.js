// What the user can do, by pointer or keyboard. Each ends in a change of the address.
(() => {
  const explore = (boldtile.explore ??= {});
  const { address } = explore;
  const pinColours = () => JSON.parse(explore.page.root.dataset.pinColours);
  explore.pinColour = (index) => pinColours()[index];

  /** List the biclusters that hold a region, a moment or both, and select the first unless the selected one does. */
  const lookUp = ({ region, moment }) => address.read().run && address.change({ region, moment }, { lookUp: true });

  function pin(k) {
    if (k == null) return;
    const pins = address.pins();
    const changed = pins.includes(k) ? pins.filter((each) => each !== k) : [...pins, k].slice(-pinColours().length);
    address.change({ pin: changed.join() });
  }

  /** Apply a query string such as `view=graph`. */
  function apply(link) {
    const changes = Object.fromEntries(new URLSearchParams(link));
    return "region" in changes && changes.region ? lookUp(changes) : address.change(changes);
  }

  const menus = () => [...document.querySelectorAll("#explore details.menu[open]")];

  /** Undo the most fleeting thing first. */
  function escape(state) {
    const [menu] = menus();
    if (menu) return Object.assign(menu, { open: false }).firstChild.focus();
    const keys = [address.LOOKUP, address.ZOOM, ["b"], ["pin"]].find((group) => group.some((key) => key in state));
    if (keys) address.change(address.cleared(keys));
  }

  const KEYS = {
    ArrowDown: () => explore.page.table.step(1),
    ArrowRight: () => explore.page.table.step(1),
    ArrowUp: () => explore.page.table.step(-1),
    ArrowLeft: () => explore.page.table.step(-1),
    p: (state) => pin(state.b),
    g: (state) => address.change({ gather: state.gather ? null : 1 }),
    Escape: escape,
  };
  const OWN_KEYS = "input, select, textarea, [role=menu], [role=dialog], [role=slider], [aria-expanded=true], details[open]";

  addEventListener("keydown", (event) => {
    if (!explore.page?.root.isConnected || !KEYS[event.key] || event.defaultPrevented) return;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.target.closest?.(OWN_KEYS) && !(event.key === "Escape" && menus().length)) return;
    event.preventDefault();
    Promise.resolve(KEYS[event.key](address.read())).catch(explore.page.fail);
  });

  addEventListener("click", ({ target }) => {
    for (const menu of menus()) if (!menu.contains(target) || target.closest(".history-menu button")) menu.open = false;
    const control = target.closest?.("#explore :is([data-set], [data-toggle], .pin-button)");
    if (!control) return;
    const [{ set, toggle }, state] = [control.dataset, address.read()];
    if (set) apply(set);
    else if (toggle) address.change({ [toggle]: state[toggle] ? null : 1 });
    else pin(state.b);
  });

  // Links to other pages, without loading the app again.
  addEventListener("click", (event) => {
    const link = event.target.closest?.("#explore a[href]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    boldtile.go(link.pathname.slice(boldtile.url("/").length) + link.search);
  });

  explore.actions = { lookUp, pin, apply };
})();
