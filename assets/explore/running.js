// From jobs to the page. The address names the job that it waits for, so a reload keeps waiting, and a user who has
// gone on to other data is not pulled back.
(() => {
  const { explore, element } = boldtile;
  const { address } = explore;

  /** What else came of a drop: more scans than the one that is run, and files that could not be read. */
  function tell({ n_scans: count = 0, skipped = [] }) {
    const more = element("a", { href: boldtile.url("/scans") }, `${count.toLocaleString("en")} scans were added`);
    const added = count > 1 ? [element("li", {}, element("span", {}, more, "; this is one of them."))] : [];
    const lines = [...added, ...skipped.map((text) => element("li", { className: "warning" }, text))];
    const list = element("ul", { className: "notes", tabIndex: 0 }, ...lines);
    document.querySelector("#explore .arrival")?.replaceChildren(...(lines.length ? [list] : []));
  }

  dash_clientside.explore = {
    submitted(job) {
      if (!job) return;
      tell({});
      address.change({ job }, { replace: true });
    },
    changed({ state }) {
      const promise = document.querySelector("#explore .working");
      if (promise) promise.hidden = ["failed", "cancelled", "died"].includes(state);
    },
    published(result) {
      const { job, run, scan } = address.read();
      if (result.job !== job) return void (result.run === run && explore.page?.refresh());
      tell(result);
      if ("question" in result) {
        address.change({ job: null }, { replace: true });
        return boldtile.go(`/scans?${address.query({ scan: result.question })}`);
      }
      const how = { replace: !run, fromForm: true };
      if (!result.run) return void (result.scan !== scan && address.open({ scan: result.scan, job }, how));
      if (result.run !== run) return address.open({ run: result.run }, how);
      address.change({ job: null }, { replace: true });
      explore.page?.refresh();
    },
  };
})();
