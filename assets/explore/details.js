// The selected bicluster in words and numbers.
(() => {
  const explore = (boldtile.explore ??= {});
  const { element } = boldtile;

  /** A verdict, in the colour that it has earned. */
  explore.chip = ({ tone, short, help }) => element("span", { className: `verdict ${tone}`, title: help }, short);

  const fact = ({ title, value, help }) =>
    element("div", { title: help }, element("dt", {}, title), element("dd", {}, value));

  function member({ row, name, title, remark }) {
    const made = element("button", { type: "button", title }, name, ...(remark ? [element("small", {}, remark)] : []));
    made.dataset.set = `region=${row}`;
    return made;
  }

  function makeTaskTable({ columns, rows }) {
    const header = columns.map(({ title, help }) => element("th", { scope: "col", title: help }, title));
    const makeRow = ({ cells: [name, ...values], is_significant }) =>
      element("tr", { className: is_significant ? "significant" : "" },
        element("th", { scope: "row", title: name }, name), ...values.map((value) => element("td", {}, value)));
    return element("table", { className: "task-table", ariaLabel: "Task statistics" },
      element("thead", {}, element("tr", {}, ...header)), element("tbody", {}, ...rows.map(makeRow)));
  }

  explore.details = (card) => (details) => {
    const body = card.querySelector(".card-body");
    const pin = card.querySelector(".pin-button");
    card.querySelector("h2").textContent = details?.title ?? "Selection";
    card.style.setProperty("--own", details?.colour ?? "var(--line)");
    pin.hidden = !details;
    pin.ariaPressed = Boolean(details?.pinned);
    if (!details) return body.replaceChildren(element("p", { className: "empty" }, "No bicluster is selected."));
    const members = element("div", { className: "members", role: "group", ariaLabel: "Regions" }, ...details.members.map(member));
    if (details.more) members.append(element("span", { className: "muted" }, details.more));
    const numbers = [element("dl", {}, ...details.facts.map(fact)), ...(details.task ? [makeTaskTable(details.task)] : [])];
    body.replaceChildren(
      element("p", { className: `ruling ${details.verdict.tone}`, title: details.verdict.help }, details.verdict.words),
      element("p", {}, details.lines.join(" ")),
      ...(details.is_task_first ? numbers.toReversed() : numbers),
      members,
    );
  };
})();
