// The filter panel. Each field is named after its key in the address.
(() => {
  const explore = (boldtile.explore ??= {});
  const { element } = boldtile;

  const amount = (name, ariaLabel, placeholder) => element("input", { type: "number", step: "any", name, ariaLabel, placeholder });
  const between = (low, high, what) => [amount(low, `${what}: at least`, "from"), amount(high, `${what}: at most`, "to")];
  const choice = (name, ariaLabel, options) =>
    element("select", { name, ariaLabel }, ...options.map(([value, text]) => new Option(text, value)));
  const field = (title, ...controls) =>
    element("div", { className: "field" }, element("span", { className: "field-label" }, title), element("div", {}, ...controls));

  function fields({ regions, timed, verdicts, metrics }) {
    const overlaps = [["", "Any"], [0.5, "At most 50% of cells"], [0.25, "At most 25%"], [0.1, "At most 10%"], [0, "None"]];
    return [
      field("Verdict", choice("verdict", "Verdict", [["", "Any"], ...verdicts])),
      field("Kind", choice("kind", "Kind", [["", "Any"], ["state", "States"], ["activation", "Activations"], ["episode", "Episodes"], ["steady", "Steady networks"]])),
      field("Regions", ...between("min_rows", "max_rows", "Regions")),
      field(timed ? "Length (s)" : "Length (volumes)", ...between("min_time", "max_time", "Length")),
      field("Holds region", choice("region", "Holds region", [["", "Any"], ...regions.map((name, row) => [row, name])])),
      field("Overlap", choice("overlap", "Overlap with those listed above", overlaps)),
      field("Measure to list", choice("metric", "Measure to list", metrics)),
      field("Its range", ...between("low", "high", "Measure")),
    ];
  }

  explore.filters = (menu) => {
    const { address } = explore;
    const form = menu.querySelector(".form");
    let built;

    form.onchange = ({ target: { name, value } }) =>
      address.change({ [name]: value, ...(name === "metric" && address.cleared(["low", "high"])) });

    menu.querySelector(".clear").onclick = () => address.change(address.cleared([...address.FILTERS, ...address.LOOKUP]));

    return {
      update(state, opened) {
        if (!menu.open) return;
        if (built !== opened.id) form.replaceChildren(...fields(opened.filters));
        built = opened.id;
        for (const control of form.querySelectorAll("[name]")) {
          if (control !== document.activeElement) control.value = state[control.name] ?? control.options?.[0].value ?? "";
        }
      },
    };
  };
})();
