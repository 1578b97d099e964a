// The Group page: a scan's name in the table leads to its bicluster in Explore.
(window.dashAgGridComponentFunctions ??= {}).GroupScan = ({ value, data }) => {
  if (!data.query) return value;
  const onClick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    boldtile.go(`/${data.query}`);
  };
  return React.createElement("a", { href: boldtile.url(`/${data.query}`), onClick }, value);
};

dash_clientside.group = {
  keep(module, id) {
    if (location.pathname === boldtile.url("/group")) history.replaceState(null, "", `?${new URLSearchParams({ id, module })}`);
    return [id, module];
  },
};

// The grid keeps the keyboard's focus on its cells, not on the links in them.
addEventListener("keydown", ({ key, target }) => {
  if (key === "Enter" && target.matches?.("#group-grid .ag-cell")) target.querySelector("a")?.click();
});
