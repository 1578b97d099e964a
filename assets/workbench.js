// Compare, Group and Cohort: the address names the analysis, and a click on a point opens it in Explore.
dash_clientside.workbench = {
  remember(id, select) {
    const page = boldtile.url(select.replace(/-shown$/, ""));
    if (location.pathname === page) history.replaceState(null, "", id ? `?id=${id}` : page);
  },
  /** For a graph's `clickData`, where each point's `customdata` is a query such as "?run=ID&b=3". */
  open() {
    const query = dash_clientside.callback_context.triggered[0]?.value?.points?.[0]?.customdata;
    if (typeof query === "string" && query.startsWith("?")) boldtile.go(`/${query}`);
  },
};
