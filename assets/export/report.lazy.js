// Shrinks a report's tables to the width of a page, and draws its pictures from the top down.
(async () => {
  const PAGE_WIDTH = 670; // A4 within its margins
  for (const table of document.querySelectorAll("table")) {
    table.style.width = "min-content";
    Object.assign(table.style, { zoom: Math.min(PAGE_WIDTH / table.offsetWidth, 1), width: "" });
  }
  for (const holder of document.querySelectorAll("[data-picture]")) {
    const picture = boldtile.carried.pictures[holder.dataset.picture];
    holder.append(await boldtile.pictures.image(picture, "carried").catch(({ message }) => message));
  }
  document.body.dataset.state = "drawn";
})();
