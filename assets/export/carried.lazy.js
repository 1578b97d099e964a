// A page that stands alone takes its data, and its brain, from inside itself.
(() => {
  const parts = boldtile.brainParts;
  boldtile.carried = JSON.parse(document.getElementById("carried").textContent);
  parts.anatomy = parts.lazy(async () => {
    const { packed, ...regions } = boldtile.carried.anatomy;
    if (!packed) return regions;
    const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
    return { ...regions, geometry: await parts.readGeometry(new Blob([bytes]).stream()) };
  });
})();
