// The Cohort page: a click on a subject leads to their scan, and a click on an interval to its cluster.
(() => {
  const clicked = () => dash_clientside.callback_context.triggered[0]?.value;

  dash_clientside.cohort = {
    pick() {
      const { points, rowId, colId } = clicked() ?? {};
      const subject = colId === "0" ? Number(rowId) : points?.[0]?.customdata;
      if (Number.isInteger(subject)) dash_clientside.set_props("cohort-subject", { data: { subject, at: Date.now() } });
    },
    open(result) {
      if (result?.scan) boldtile.go(`/?scan=${result.scan}`);
    },
    cluster() {
      const value = clicked()?.points?.[0]?.customdata;
      if (Number.isInteger(value)) dash_clientside.set_props("cohort-cluster", { value: String(value) });
    },
  };

  addEventListener("keydown", ({ key, target }) => {
    if (key === "Enter" && target.matches?.(".cohort-opens .cohort-id")) target.click();
  });
})();
