const page = JSON.parse(document.getElementById("page").textContent);
// Vega keys plain objects by these names, so one like "constructor" would break its legends.
const names = page.models.map((name) => (name in Object.prototype ? `${name} ` : name));
for (const row of Object.values(page.rows).flat()) row.model = names[row.model];
const views = [];
const rings = [];

// Vega stamps an id on each row that it is given, so every view needs its own copies.
function showRings(view) {
  view.data("slider", rings.map((row) => ({ ...row }))).runAsync();
}

document.querySelectorAll(".slider").forEach((element, model) => {
  const { start, stops } = page.sliders[model];
  const input = element.querySelector("input");
  const cells = [
    ...element.querySelectorAll(".stop h2, .stop td"),
    ...document.querySelectorAll(".holdout h2, .holdout td"),
  ];
  const move = () => {
    const stop = stops[input.valueAsNumber];
    for (const [index, text] of Object.entries(stop.cells)) cells[index].textContent = text;
    input.setAttribute("aria-valuetext", cells[0].textContent);
    rings[model] = page.rows.curve[stop.row];
    views.forEach(showRings);
  };
  input.addEventListener("input", move);
  element.querySelector("button").addEventListener("click", () => {
    input.value = start;
    move();
  });
  move();
});

for (const [name, spec] of Object.entries(page.charts)) {
  const { view } = await vegaEmbed(
    `#chart-${name}`,
    { ...spec, datasets: structuredClone(page.rows) },
    { mode: "vega-lite", actions: false, renderer: "canvas", config: page.theme },
  );
  document.getElementById("class")?.addEventListener("change", ({ target }) => {
    view.signal("chosen", target.selectedIndex).runAsync();
  });
  if (JSON.stringify(spec).includes('"name":"slider"')) {
    views.push(view);
    showRings(view);
  }
}
document.body.dataset.drawn = "true";
