// A chart or a brain, as components/export/drawn.py describes it, turned into SVG or PNG for paper.
(() => {
  const DPI = 300;
  /** A PNG's pHYs chunk for 11,811 pixels a metre, which is 300 an inch. Browsers write none. */
  const RESOLUTION = Uint8Array.of(0, 0, 0, 9, 112, 72, 89, 115, 0, 0, 46, 35, 0, 0, 46, 35, 1, 120, 165, 63, 118);
  const AFTER_HEADER = 33;

  async function chartSvg({ data, layout }, [width, height]) {
    await boldtile.plotly();
    const figure = { data, layout: { ...layout, paper_bgcolor: "#ffffff" } };
    return Plotly.toImage(figure, { format: "svg", width, height, imageDataOnly: true });
  }

  async function brainSvg({ paint, view, size }, source) {
    const brain = boldtile.brain(boldtile.element("div"));
    await brain.show(source);
    if (!brain.anatomy.geometry) throw new Error(brain.anatomy.message);
    brain.setView(view);
    brain.paint(paint);
    const svg = brain.svg(...size);
    svg.prepend(boldtile.brainParts.svg("rect", { width: size[0], height: size[1], fill: "#ffffff" }));
    return new XMLSerializer().serializeToString(svg);
  }

  /** `source` is the item, such as "run/ID", whose brain it shows. */
  async function svg(picture, source) {
    const text = await (picture.chart ? chartSvg(picture.chart, picture.size) : brainSvg(picture, source));
    return new Blob([text], { type: "image/svg+xml" });
  }

  /** The picture as a loaded `img`. */
  async function image(picture, source) {
    const src = URL.createObjectURL(await svg(picture, source));
    const made = boldtile.element("img", { src, alt: "" });
    await made.decode();
    return made;
  }

  async function png(picture, source) {
    const drawn = await image(picture, source);
    const [width, height] = picture.size.map((length) => Math.round((length * DPI) / 96));
    const canvas = boldtile.element("canvas", { width, height });
    canvas.getContext("2d").drawImage(drawn, 0, 0, width, height);
    URL.revokeObjectURL(drawn.src);
    const plain = await new Promise((resolve) => canvas.toBlob(resolve));
    return new Blob([plain.slice(0, AFTER_HEADER), RESOLUTION, plain.slice(AFTER_HEADER)], { type: "image/png" });
  }

  boldtile.pictures = { svg, png, image };
})();
