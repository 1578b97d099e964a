// A second run beside the first, with its best match for the selected bicluster.
(() => {
  const explore = (boldtile.explore ??= {});

  explore.beside = (card) => {
    const heatmap = explore.heatmap(card.querySelector(".heatmap"), false);
    return {
      show: (state) => heatmap.show({ run: state.beside }, { volumes: state.volumes }),
      mark(other) {
        if (!other) return;
        for (const part of ["title", "summary", "match"]) {
          Object.assign(card.querySelector(`.${part}`), { textContent: other[part], title: other[part] });
        }
        heatmap.mark(other);
      },
      overlay: heatmap.overlay,
    };
  };
})();
