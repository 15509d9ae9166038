// Sorting and filtering of tables, and fitting them to the screen and to paper.
const LEAST_SORTABLE_ROWS = 4;
const MOST_UNSCROLLED_ROWS = 32;
const LONG_TEXT = 24; // letters
const MOST_PINNED_SHARE = 0.6; // of the table's box
const PHONE = matchMedia("screen and (max-width: 560px)");
const NARROW_SCREEN = matchMedia("screen and (max-width: 899px)");

const collator = new Intl.Collator("en", { numeric: true });

function headings(table) {
  return table.tHead ? [...table.tHead.rows[0].cells] : [];
}

function parseFigure(text) {
  const digits = text.replace(/[,%*<]/g, "").replace("inf", "Infinity");
  return digits === "" ? NaN : Number(digits);
}

// `direction` is 1 or -1. A cell with no value comes last in either direction.
function compareFigures(firstText, secondText, direction) {
  const first = parseFigure(firstText);
  const second = parseFigure(secondText);
  if (Number.isNaN(first)) return Number.isNaN(second) ? 0 : 1;
  if (Number.isNaN(second)) return -1;
  if (first === second) return 0;
  return first < second ? -direction : direction;
}

function compareNames(first, second, direction) {
  return direction * collator.compare(first, second);
}

function makeSortable(table) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  table.classList.add("sortable");

  function sortBy(heading) {
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of headings(table)) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const compare = heading.classList.contains("figure") ? compareFigures : compareNames;
    const column = heading.cellIndex;
    const text = (row) => row.cells[column].textContent;
    body.replaceChildren(...[...rows].sort((a, b) => compare(text(a), text(b), direction)));
  }

  for (const heading of headings(table)) {
    if (!heading.textContent) continue;
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(heading));
    heading.append(button);
  }
}

function makeFilterable(table) {
  const rows = [...table.tBodies[0].rows];
  const box = document.createElement("input");
  box.type = "search";
  box.placeholder = "Filter the rows";
  box.ariaLabel = box.placeholder;
  const count = document.createElement("output");
  count.textContent = `${rows.length.toLocaleString("en")} rows`;
  const line = document.createElement("p");
  line.className = "filter";
  line.append(box, count);
  table.parentElement.before(line);

  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const cells = [...row.querySelectorAll(".name, .note")];
      const text = cells.map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
    const shown = rows.filter((row) => !row.hidden);
    count.textContent = `${shown.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
  });
}

// In a stacked table each row wraps like a sentence, so each figure needs its own label.
function labelCells(table) {
  for (const heading of headings(table)) {
    const label = heading.textContent;
    const isName = heading.classList.contains("name");
    const speaksForItself = isName ? label !== "predicted" : label === "requirement";
    if (!label || speaksForItself) continue;
    for (const row of table.querySelectorAll("tbody tr, tfoot tr")) {
      const cell = row.cells[heading.cellIndex];
      cell.dataset.label = label;
      cell.classList.toggle("key", heading.classList.contains("key"));
    }
  }
}

// The leading names stay in view as a table scrolls, as far as they leave room for figures.
function pinNames(table) {
  const cells = [...table.rows[0].cells];
  const nameCount = cells.findIndex((cell) => !cell.classList.contains("name"));
  const widths = cells.map((cell) => cell.getBoundingClientRect().width);
  const room = MOST_PINNED_SHARE * table.parentElement.clientWidth;
  let left = 0;
  for (let column = 0; column < nameCount; column++) {
    const pinned = column === 0 || left + widths[column] < room;
    for (const row of table.rows) {
      row.cells[column].classList.toggle("pinned", pinned);
      row.cells[column].style.left = `${left}px`;
    }
    left += widths[column];
  }
}

// A narrow screen never scrolls a table sideways, since that would hide a part of some figures.
function fitToScreen(table) {
  table.classList.remove("stacked");
  const overflows = table.offsetWidth > table.parentElement.clientWidth;
  if ((NARROW_SCREEN.matches && overflows) || (PHONE.matches && table.querySelector(".note"))) {
    labelCells(table);
    table.classList.add("stacked");
  } else if (overflows) {
    pinNames(table);
  }
}

// Paper cannot scroll, so the styles print a table smaller if this width exceeds the paper's.
function measureForPaper(table) {
  table.classList.add("on-paper");
  table.style.setProperty("--least-width", table.offsetWidth);
  table.classList.remove("on-paper");
}

function setUp(table) {
  table.parentElement.classList.toggle("long", table.rows.length > MOST_UNSCROLLED_ROWS);
  for (const cell of table.querySelectorAll("th, td.name, td.note")) {
    if (cell.textContent.length > LONG_TEXT) cell.classList.add("long-text");
  }
  const listsGroups = table.closest(".groups, .gates") && headings(table)[0]?.textContent;
  if (listsGroups && table.tBodies[0].rows.length >= LEAST_SORTABLE_ROWS) {
    makeSortable(table);
    makeFilterable(table);
  }
}

// The sliders' own tables have a fixed layout.
const tables = [...document.querySelectorAll("table")].filter((table) => !table.closest(".stop"));
tables.forEach(setUp);
tables.forEach(measureForPaper);
tables.forEach(fitToScreen);

// A phone also resizes its window as it scrolls, but only in height.
let fittedWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth === fittedWidth) return;
  fittedWidth = innerWidth;
  tables.forEach(fitToScreen);
});
