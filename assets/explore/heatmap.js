// A heatmap: Plotly draws the matrix and zooms, the server refines it, and a canvas above it holds the biclusters.
(() => {
  const explore = (boldtile.explore ??= {});

  /** `linked` is false for the run beside, whose rows and volumes need not be those that the address speaks of. */
  explore.heatmap = (pane, linked) => {
    const { address, plot, feed, actions } = explore;
    const holder = pane.querySelector(".plot");
    const canvas = pane.querySelector("canvas");
    const tip = pane.querySelector(".tip");
    let source, marks, pointer;

    function overlay() {
      if (holder.layout) explore.drawOutlines(canvas, plot.frame(holder), marks?.outlines ?? [], marks?.crosshair);
    }

    const fetchMatrix = feed(async (figure) => {
      const first = !holder.data;
      await plot.draw(holder, { ...figure, layout: { ...figure.layout, dragmode: linked && "zoom" } }, { doubleClick: false, showTips: false });
      if (first && holder.data) holder.on("plotly_relayout", zoomed);
      overlay();
    });

    function zoomed() {
      const { xaxis, yaxis, meta } = holder.layout;
      const whole = (range, step) => [Math.floor(Math.min(...range) / step + 1e-6), Math.ceil(Math.max(...range) / step - 1e-6)];
      overlay();
      address.change({ volumes: whole(xaxis.range, meta.step).join(), lines: whole(yaxis.range, 1).join() });
    }

    /** The region and the moment under the pointer. On the strips and the time axis there is only a moment. */
    function cell(event) {
      const at = holder.layout && plot.frame(holder).under(event);
      const meta = holder.layout?.meta;
      return at && { moment: Math.floor(at.x / meta.step), region: meta.order[Math.floor(at.y)] };
    }

    const fetchTip = feed((lines) => {
      tip.replaceChildren(...lines.map((line) => boldtile.element("div", {}, line)));
      placeTip();
    });

    function placeTip() {
      tip.hidden = !pointer || !tip.firstChild;
      if (tip.hidden) return;
      const corner = pane.getBoundingClientRect();
      const [x, y] = [pointer.clientX - corner.left, pointer.clientY - corner.top];
      const across = x > corner.width / 2 ? `calc(${x - 12}px - 100%)` : `${x + 12}px`;
      tip.style.translate = `${across} ${y > corner.height / 2 ? `calc(${y - 12}px - 100%)` : `${y + 12}px`}`;
    }

    holder.onpointermove = holder.onpointerleave = (event) => {
      const under = event.type === "pointermove" && !event.buttons && cell(event);
      pointer = under ? event : null;
      if (under) fetchTip("cell", { ...source, ...under }).catch(() => (tip.hidden = true));
      placeTip();
    };
    if (linked) plot.onTap(holder, (event) => cell(event) && (selectState(event) || actions.lookUp(cell(event))));

    /** Select the state under the pointer, if `event` is on the state strip. Returns whether one was selected. */
    function selectState(event) {
      const { states } = holder.layout.meta;
      if (!states || plot.frame(holder, states).under(event).y === undefined) return false;
      const b = states.biclusters[states.labels[cell(event).moment]];
      if (b != null) address.change({ b });
      return b != null;
    }

    return {
      /** Draw the matrix of `from`, a run or a scan, seen with the address keys in `how`. */
      show(from, how) {
        source = from;
        return fetchMatrix("heatmap", { ...from, ...how, ...plot.size(holder) });
      },
      mark(latest) {
        marks = latest;
        overlay();
      },
      overlay,
    };
  };
})();
