// Fetching for a view: one request at a time, none that is not needed, and never an outdated answer on screen.
(() => {
  const explore = (boldtile.explore ??= {});

  /** Returns a function of a route's name and its parameters, which resolves once `draw` has had the latest answer. */
  explore.feed = (draw) => {
    let wanted, drawn;
    let queue = Promise.resolve();

    async function work() {
      while (wanted !== drawn) {
        const asked = wanted;
        try {
          const answer = await boldtile.request(asked);
          if (asked !== wanted) continue;
          await draw(answer);
          drawn = asked;
        } catch (error) {
          if (asked === wanted) throw error;
        }
      }
    }

    return (route, parameters) => {
      wanted = `/api/explore/${route}?${explore.address.query(parameters)}`;
      return (queue = queue.then(work, work));
    };
  };
})();
