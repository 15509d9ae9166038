// Sorting and filtering of tables, and fitting them to the screen and to paper.
const LEAST_SORTABLE_ROWS = 4;
const MOST_UNSCROLLED_ROWS = 32;
const LONG_HEADING = 18; // letters
const MOST_PINNED_SHARE = 0.6; // of the table's box
const PRINTED_WIDTH = 660; // of A4 inside its margins, in CSS pixels, less some slack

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
  count.textContent = `${rows.length} rows`;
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
    count.textContent = `${shown.length} of ${rows.length} rows`;
  });
}

// On a phone the rows of a verdict wrap, and each figure then needs its own label.
function labelCells(table) {
  const labels = headings(table).map((heading) => heading.textContent);
  for (const cell of table.querySelectorAll("td.figure, td.note")) {
    const label = labels[cell.cellIndex];
    if (label && label !== "requirement") cell.dataset.label = label;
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

// Paper cannot scroll, so a wide table is printed smaller.
function fitToPaper(table) {
  table.classList.add("on-paper");
  const fit = Math.min(1, PRINTED_WIDTH / table.getBoundingClientRect().width);
  table.classList.remove("on-paper");
  table.style.setProperty("--fit", fit);
}

function setUp(table) {
  table.parentElement.classList.toggle("long", table.rows.length > MOST_UNSCROLLED_ROWS);
  for (const heading of headings(table)) {
    heading.classList.toggle("long-name", heading.textContent.length > LONG_HEADING);
  }
  if (table.closest(".outcome") && table.querySelector(".note")) {
    table.classList.add("wraps");
    labelCells(table);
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
tables.forEach(fitToPaper);
tables.forEach(pinNames);
addEventListener("resize", () => tables.forEach(pinNames));
