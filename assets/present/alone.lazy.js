// Starts a presentation that stands alone.
document.documentElement.dataset.mantineColorScheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
document.querySelector("main").className = "presenter";
boldtile.present.deck(document.querySelector("main"), boldtile.carried.deck, "carried").go();
