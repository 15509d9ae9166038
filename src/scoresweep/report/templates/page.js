// The sliders and the charts. All of their text and figures come from the page's JSON.
const page = JSON.parse(document.getElementById("page").textContent);
const SUMMARY_RATES = ["precision", "recall", "alerts"];

// The row of the curve at which each model's slider stands, and the charts that ring those rows.
const ringedRows = [];
const viewsWithRings = [];

function drawRings(view) {
  // Vega stamps an id on each row that it is given, so every view needs its own copies.
  view.data("slider", ringedRows.map((row) => ({ ...row }))).runAsync();
}

function parseThreshold(text) {
  return text === "" ? NaN : Number(text.replace(/inf$/, "Infinity"));
}

// The page has only some thresholds, so a typed one goes to the nearest that flags no more rows.
function stopForThreshold({ stops, lowerIsPositive, scoreType }, wanted) {
  const thresholds = stops.map((stop) => parseThreshold(page.rows.curve[stop.row].exact));
  const exact = thresholds.indexOf(scoreType === "float32" ? Math.fround(wanted) : wanted);
  if (exact >= 0) return { index: exact, isExact: true };
  if (lowerIsPositive) {
    const below = thresholds.findLastIndex((threshold) => threshold < wanted);
    return { index: Math.max(below, 0), isExact: false };
  }
  const above = thresholds.findIndex((threshold) => threshold > wanted);
  return { index: above >= 0 ? above : stops.length - 1, isExact: false };
}

function setUpSlider(slider, model) {
  const control = document.querySelectorAll(".control")[model];
  const card = document.querySelectorAll(".slider")[model];
  const range = control.querySelector("input[type=range]");
  const box = control.querySelector("input[type=text]");
  const output = control.querySelector("output");
  // A stop gives its texts by their places in this list. The first is the card's title.
  const cells = [
    ...card.querySelectorAll(".stop h2, .stop td"),
    ...document.querySelectorAll(".holdout h2, .holdout td"),
  ];
  const rateRows = [...card.querySelectorAll("tr")].filter((row) =>
    SUMMARY_RATES.includes(row.cells[0].textContent),
  );

  function moveTo(index) {
    const stop = slider.stops[index];
    for (const [place, text] of Object.entries(stop.cells)) cells[place].textContent = text;
    range.value = index;
    range.setAttribute("aria-valuetext", cells[0].textContent);
    ringedRows[model] = page.rows.curve[stop.row];
    box.value = ringedRows[model].exact;
    output.textContent = rateRows
      .map((row) => `${row.cells[0].textContent} ${row.cells[1].textContent}`)
      .join(", ");
    viewsWithRings.forEach(drawRings);
  }

  function moveToTyped() {
    const text = box.value.trim();
    const wanted = parseThreshold(text);
    if (Number.isNaN(wanted)) {
      moveTo(range.valueAsNumber);
      output.textContent = `${text || "That"} is not a number like 0.25.`;
      return;
    }
    const { index, isExact } = stopForThreshold(slider, wanted);
    moveTo(index);
    if (isExact) return;
    const reached = parseThreshold(box.value);
    if (slider.lowerIsPositive ? reached > wanted : reached < wanted) {
      output.append(`. The slider ends here, short of ${text}.`);
      return;
    }
    const side = slider.lowerIsPositive ? "below" : "above";
    output.append(`. This is the page's nearest threshold ${side} ${text}.`);
  }

  range.addEventListener("input", () => moveTo(range.valueAsNumber));
  box.addEventListener("change", moveToTyped);
  box.addEventListener("focus", () => box.select());
  control.querySelector("button").addEventListener("click", () => moveTo(slider.start));
  moveTo(slider.start);
}

// The styles need it, to keep headings and cards clear of the pinned sliders.
function shareControlsHeight() {
  const controls = document.querySelector(".controls");
  if (!controls) return;
  const share = () => document.body.style.setProperty("--controls-height", `${controls.offsetHeight}px`);
  share();
  new ResizeObserver(share).observe(controls);
}

function writeCaption(figure, caption) {
  for (const [model, note] of caption) {
    const label = document.createElement("span");
    label.className = "model";
    label.textContent = page.models[model];
    label.style.setProperty("--colour", page.colours[model]);
    const line = document.createElement("p");
    line.append(label, ` ${note}`);
    figure.querySelector("figcaption").append(line);
  }
}

function tableNames(spec) {
  return spec.layer ? spec.layer.flatMap(tableNames) : [spec.data.name];
}

async function drawChart(name, spec) {
  const figure = document.getElementById(`chart-${name}`);
  writeCaption(figure, page.captions[name]);
  const tables = tableNames(spec);
  const datasets = Object.fromEntries(tables.map((table) => [table, page.rows[table]]));
  const { view } = await vegaEmbed(
    figure.querySelector("div"),
    { ...spec, datasets: structuredClone(datasets) },
    { mode: "vega-lite", actions: false, renderer: "canvas", config: page.theme },
  );
  if (spec.params?.some((param) => param.name === "picked")) {
    const picker = document.getElementById("class");
    picker.addEventListener("change", () => view.signal("picked", picker.selectedIndex).runAsync());
  }
  if (tables.includes("slider")) {
    viewsWithRings.push(view);
    drawRings(view);
  }
}

// Rows hold only their model's number, which keeps the page small. Tooltips show its name.
for (const row of Object.values(page.rows).flat()) row.name = page.models[row.model];
page.sliders.forEach(setUpSlider);
shareControlsHeight();
for (const [name, spec] of Object.entries(page.charts)) await drawChart(name, spec);
document.body.dataset.drawn = "true";
