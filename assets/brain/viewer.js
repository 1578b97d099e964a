// The brain viewer. Any element of class "brain" becomes one; `boldtile.brain(element)` gives its controls.
(() => {
  const parts = (boldtile.brainParts ??= {});
  const { element } = boldtile;
  const VIEWS = { surface: "Surface", glass: "Glass", slices: "Slices", "3d": "3D" };
  const HINTS = { slices: "Scroll over a slice, or press x, y or z, to move it.", "3d": "Drag, or use the arrow keys, to turn it." };
  const TURNS = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] };
  const KEPT_GEOMETRIES = 3;
  const geometries = new Map();
  const viewers = new WeakMap();

  /** The regions of an item such as "run/ID", with their geometry, or else a `message`. */
  async function fetchAnatomy(source) {
    const regions = await boldtile.request(`/api/brain/${source}`);
    if (regions.message) return regions;
    if (!geometries.has(regions.key)) {
      if (geometries.size >= KEPT_GEOMETRIES) geometries.delete(geometries.keys().next().value);
      const loading = fetch(boldtile.url(`/api/brain/${source}/geometry`)).then(async (response) => {
        if (!response.ok) throw new Error(await response.text());
        return parts.readGeometry(response.body);
      });
      geometries.set(regions.key, loading);
      loading.catch(() => geometries.delete(regions.key));
    }
    return { ...regions, geometry: await geometries.get(regions.key) };
  }

  /** A page that stands alone replaces this. */
  parts.anatomy = fetchAnatomy;

  class Brain {
    colours = {};
    view = "surface";
    angle = [-0.95, 0.3];
    slices = [];
    /** Where nobody will switch views, deep regions are worth a smaller surface. */
    wantsGlass = false;

    constructor(root) {
      this.root = root;
      this.canvas = element("canvas", { role: "img" });
      this.tip = element("div", { className: "brain-tip", hidden: true });
      this.message = element("p", { className: "brain-message" });
      this.tabs = Object.entries(VIEWS).map(([view, name]) =>
        element("button", { type: "button", value: view, title: HINTS[view] ?? "", onclick: () => this.choose(view) }, name),
      );
      this.stage = element("div", { className: "brain-stage" }, this.canvas, this.message);
      root.append(element("div", { className: "brain-tabs", role: "group", ariaLabel: "View of the brain" }, ...this.tabs), this.stage, this.tip);
      Object.assign(this.canvas, {
        onpointermove: (event) => this.move(event),
        onpointerleave: () => this.hover(null),
        onpointerdown: (event) => this.grab(event),
        onpointerup: (event) => this.release(event),
        onpointercancel: () => this.release(),
        onkeydown: (event) => this.key(event),
      });
      this.canvas.addEventListener("wheel", (event) => this.scroll(event), { passive: false });
      new ResizeObserver(() => this.draw()).observe(this.stage);
    }

    /** Point it at an item, such as "run/ID". Resolves once it is drawn. */
    show(source) {
      if (source === this.source) return this.ready;
      this.source = source;
      this.use(source ? { message: "Preparing the brain…" } : null);
      if (!source) return (this.ready = Promise.resolve());
      const loading = parts.anatomy(source).catch(({ message }) => ({ message }));
      return (this.ready = loading.then((anatomy) => source === this.source && this.use(anatomy)));
    }

    use(anatomy) {
      this.anatomy = anatomy;
      this.rows = new Map(anatomy?.labels?.map((label, row) => [label, row]));
      this.slices = [];
      this.cut = this.solid = this.hovered = null;
      this.message.textContent = anatomy?.message ?? "";
      this.draw();
    }

    /** See components/brain/paint.py. Slices move to the regions shown, unless `still`. */
    paint({ colours = {}, links = [], legend = [], hints = {} } = {}, still = false) {
      if (!still && `${Object.keys(colours)}` !== `${Object.keys(this.colours)}`) this.cut = null;
      Object.assign(this, { colours, links, legend, hints });
      this.draw();
    }

    setView(view) {
      if (view in VIEWS) this.view = view;
      this.draw();
    }

    choose(view) {
      this.setView(view);
      this.root.dispatchEvent(new CustomEvent("brain-view", { bubbles: true, detail: { view } }));
    }

    /** A brain in its own space has no surface. */
    offers = (view) => !(this.anatomy?.geometry?.native && ["surface", "3d"].includes(view));

    get shownView() {
      return this.offers(this.view) ? this.view : "slices";
    }

    compose(box) {
      const { geometry, labels } = this.anatomy;
      const coloured = Object.entries(this.colours).map(([row, colour]) => [labels[row], colour]);
      const fills = coloured.filter(([label]) => label);
      const links = (this.links ?? []).map(([a, b, ...rest]) => [labels[a], labels[b], ...rest]).filter(([a, b]) => a && b);
      const moving = {
        solid: () => (this.solid ??= parts.solidPanel(geometry, ...this.angle, this.drag?.moved)),
        slices: () => {
          this.cut ??= parts.bestSlices(geometry, fills.map(([label]) => label));
          const panel = (index, axis) => (this.slices[axis]?.index === index ? this.slices[axis] : parts.slicePanel(geometry, axis, index));
          return (this.slices = this.cut.map(panel));
        },
      };
      return parts.scene(geometry, this.shownView, { fills, links, legend: this.legend ?? [], unplaced: coloured.length - fills.length }, moving, { wantsGlass: this.wantsGlass, ...box });
    }

    draw() {
      const { canvas, root } = this;
      const drawable = Boolean(this.anatomy?.geometry);
      root.dataset.state = drawable ? "drawn" : "empty";
      for (const tab of this.tabs) Object.assign(tab, { ariaPressed: tab.value === this.shownView, hidden: !this.offers(tab.value) });
      const { clientWidth: width, clientHeight: height } = this.stage;
      if (!drawable || !width || !height) return;
      const [pixelsX, pixelsY] = [width, height].map((length) => Math.round(length * devicePixelRatio));
      if (canvas.width !== pixelsX || canvas.height !== pixelsY) Object.assign(canvas, { width: pixelsX, height: pixelsY });
      const size = parseFloat(getComputedStyle(this.stage).fontSize);
      this.scene = this.compose({ width, height, size, ratio: devicePixelRatio, theme: document.documentElement.dataset.mantineColorScheme });
      const ring = this.scene.panels.flatMap(({ panel, place }) => {
        const shape = this.hovered && panel.shape(this.hovered);
        return shape ? { place, ops: [{ shape, stroke: this.scene.look.text, width: 1.4 }] } : [];
      });
      const context = canvas.getContext("2d");
      context.setTransform(pixelsX / width, 0, 0, pixelsY / height, 0, 0);
      context.clearRect(0, 0, width, height);
      parts.toCanvas(context, [...this.scene.ops, ...ring]);
      canvas.tabIndex = this.shownView in HINTS ? 0 : -1;
      canvas.ariaLabel = `${this.description()} ${HINTS[this.shownView] ?? ""}`.trim();
      canvas.classList.toggle("turns", this.shownView === "3d");
    }

    description() {
      const names = Object.keys(this.colours).map((row) => this.anatomy.titles[row]);
      const more = names.length > 12 ? `, and ${names.length - 12} more` : "";
      return names.length ? `The brain, showing ${names.slice(0, 12).join(", ")}${more}.` : "The brain, with no region marked.";
    }

    /** The present view as an SVG element, for paper. */
    svg(width, height) {
      return parts.toSvg(this.compose({ width, height, size: 12, ratio: 3, theme: "light", wantsGlass: true }).ops, width, height);
    }

    under({ offsetX: x, offsetY: y }) {
      const found = this.scene?.panels.find(({ frame: [left, top, w, h] }) => x >= left && x < left + w && y >= top && y < top + h);
      if (!found) return {};
      const [scale, left, top] = found.place;
      const label = found.panel.pick((x - left) / scale, (y - top) / scale, (k) => this.rows.get(k) in this.colours);
      return { panel: found.panel, label, row: label ? this.rows.get(label) : undefined };
    }

    hover(event) {
      const { label, row } = event ? this.under(event) : {};
      const known = row !== undefined;
      this.tip.hidden = !known;
      this.canvas.classList.toggle("over", known);
      if (known) {
        const second = this.hints?.[row] ?? this.anatomy.groups[row];
        this.tip.replaceChildren(element("strong", {}, this.anatomy.titles[row]), second ?? "");
        const left = Math.max(Math.min(event.clientX + 14, innerWidth - this.tip.offsetWidth - 8), 0);
        const top = Math.min(event.clientY + 18, innerHeight - this.tip.offsetHeight - 8);
        Object.assign(this.tip.style, { left: `${left}px`, top: `${top}px` });
      }
      if (this.hovered === (known ? label : null)) return;
      this.hovered = known ? label : null;
      this.draw();
    }

    grab(event) {
      if (event.button !== 0) return;
      this.drag = { x: event.clientX, y: event.clientY, moved: false };
      this.canvas.setPointerCapture(event.pointerId);
    }

    move(event) {
      if (!this.drag || this.shownView !== "3d") return this.hover(event);
      const [dx, dy] = [event.clientX - this.drag.x, event.clientY - this.drag.y];
      if (!this.drag.moved && Math.hypot(dx, dy) < 4) return;
      this.drag = { x: event.clientX, y: event.clientY, moved: true };
      this.turn(dx, dy);
    }

    turn(dx, dy) {
      this.angle = [this.angle[0] - dx / 100, Math.min(Math.max(this.angle[1] + dy / 100, -Math.PI / 2), Math.PI / 2)];
      this.solid = this.hovered = null;
      this.tip.hidden = true;
      this.draw();
    }

    release(event) {
      const { drag } = this;
      this.drag = null;
      if (drag?.moved) return this.turn(0, 0);
      const { row } = drag && event ? this.under(event) : {};
      if (row !== undefined) this.root.dispatchEvent(new CustomEvent("brain-click", { bubbles: true, detail: { row } }));
    }

    step(axis, direction) {
      const { shape, step } = this.anatomy.geometry.labels;
      this.cut[axis] = Math.min(Math.max(this.cut[axis] + direction * (step[axis] < 1.5 ? 2 : 1), 0), shape[axis] - 1);
      this.draw();
    }

    scroll(event) {
      const axis = this.under(event).panel?.axis;
      if (axis === undefined || !event.deltaY) return;
      event.preventDefault();
      this.step(axis, -Math.sign(event.deltaY));
    }

    key(event) {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const axis = ["x", "y", "z"].indexOf(event.key.toLowerCase());
      if (this.shownView === "3d" && event.key in TURNS) this.turn(...TURNS[event.key]);
      else if (this.shownView === "slices" && axis >= 0) this.step(axis, event.shiftKey ? -1 : 1);
      else return;
      event.preventDefault();
      event.stopPropagation();
    }
  }

  const ATTRIBUTES = {
    "data-view": (brain, view) => brain.setView(view),
    "data-paint": (brain, json) => brain.paint(json ? JSON.parse(json) : {}),
    "data-source": (brain, source) => brain.show(source),
  };

  boldtile.brain = (target) => {
    const root = typeof target === "string" ? document.getElementById(target) : target;
    if (root && !viewers.has(root)) {
      const brain = new Brain(root);
      viewers.set(root, brain);
      const apply = (name) => ATTRIBUTES[name](brain, root.getAttribute(name));
      Object.keys(ATTRIBUTES).forEach(apply);
      const watcher = new MutationObserver((changes) => changes.forEach(({ attributeName }) => apply(attributeName)));
      watcher.observe(root, { attributeFilter: Object.keys(ATTRIBUTES) });
    }
    return viewers.get(root);
  };

  const all = document.getElementsByClassName("brain");
  new MutationObserver(() => [...all].forEach(boldtile.brain)).observe(document.body, { childList: true, subtree: true });
  const theme = { attributeFilter: ["data-mantine-color-scheme"] };
  new MutationObserver(() => [...all].forEach((root) => boldtile.brain(root).draw())).observe(document.documentElement, theme);
})();
