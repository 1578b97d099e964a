// What the app and the pages that stand alone (reports, slides) both need. Its name makes it load first.
(() => {
  const boldtile = (window.boldtile ??= {});
  let loading;

  /** An element with properties and children. Strings stay text. */
  boldtile.element = (tag, properties = {}, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };

  /** Resolves once `Plotly` is there. */
  boldtile.plotly = () =>
    (loading ??= new Promise((onload, onerror) => {
      if (window.Plotly) return onload();
      const src = boldtile.url("/_dash-component-suites/plotly/package_data/plotly.min.js");
      document.head.append(boldtile.element("script", { src, onload, onerror }));
    }));
})();
