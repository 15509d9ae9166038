const page = JSON.parse(document.getElementById("page").textContent);
for (const row of Object.values(page.rows).flat()) row.name = page.models[row.model];
const views = [];
const rings = [];

// Vega stamps an id on each row that it is given, so every view needs its own copies.
function showRings(view) {
  view.data("slider", rings.map((row) => ({ ...row }))).runAsync();
}

document.querySelectorAll(".control").forEach((control, model) => {
  const { start, stops } = page.sliders[model];
  const card = document.querySelectorAll(".slider")[model];
  const [slider, box] = control.querySelectorAll("input");
  const output = control.querySelector("output");
  const cells = [
    ...card.querySelectorAll(".stop h2, .stop td"),
    ...document.querySelectorAll(".holdout h2, .holdout td"),
  ];
  const rates = [...card.querySelectorAll("tr")].filter((row) =>
    ["precision", "recall", "alerts"].includes(row.cells[0].textContent),
  );
  const move = (place) => {
    slider.value = place;
    const stop = stops[place];
    for (const [index, text] of Object.entries(stop.cells)) cells[index].textContent = text;
    slider.setAttribute("aria-valuetext", cells[0].textContent);
    rings[model] = page.rows.curve[stop.row];
    box.value = rings[model].exact;
    output.textContent = rates.map(({ cells }) => `${cells[0].textContent} ${cells[1].textContent}`).join(", ");
    views.forEach(showRings);
  };
  // The page has only some thresholds, so a typed one goes to the nearest that flags no more rows.
  const typed = () => {
    const text = box.value.trim();
    const wanted = Number(text.replace(/inf$/, "Infinity") || NaN);
    if (Number.isNaN(wanted)) {
      move(slider.valueAsNumber);
      output.textContent = `${text || "That"} is not a number like 0.25.`;
      return;
    }
    const lower = control.dataset.lower === "1";
    const scores = stops.map(({ row }) => Number(page.rows.curve[row].exact.replace("inf", "Infinity")));
    const same = scores.findIndex((score) => score === (control.dataset.type === "float32" ? Math.fround(wanted) : wanted));
    const next = lower ? scores.findLastIndex((s) => s < wanted) : scores.findIndex((s) => s > wanted);
    move(same >= 0 ? same : next >= 0 ? next : lower ? 0 : stops.length - 1);
    if (same < 0) output.append(`. This is the page's nearest threshold ${lower ? "below" : "above"} ${text}.`);
  };
  slider.addEventListener("input", () => move(slider.valueAsNumber));
  box.addEventListener("change", typed);
  box.addEventListener("focus", () => box.select());
  control.querySelector("button").addEventListener("click", () => move(start));
  move(start);
});

for (const [name, spec] of Object.entries(page.charts)) {
  for (const [model, note] of page.captions[name] ?? []) {
    const line = document.querySelector(`#chart-${name} figcaption`).appendChild(document.createElement("p"));
    const label = Object.assign(document.createElement("span"), { className: "model" });
    label.textContent = page.models[model];
    label.style.setProperty("--colour", page.colours[model]);
    line.append(label, ` ${note}`);
  }
  const text = JSON.stringify(spec);
  const used = Object.entries(page.rows).filter(([table]) => text.includes(`"name":"${table}"`));
  const { view } = await vegaEmbed(
    `#chart-${name} > div`,
    { ...spec, datasets: structuredClone(Object.fromEntries(used)) },
    { mode: "vega-lite", actions: false, renderer: "canvas", config: page.theme },
  );
  document.getElementById("class")?.addEventListener("change", ({ target }) => {
    view.signal("chosen", target.selectedIndex).runAsync();
  });
  if (text.includes('"name":"slider"')) {
    views.push(view);
    showRings(view);
  }
}
document.body.dataset.drawn = "true";
