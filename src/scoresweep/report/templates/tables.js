const SORTED_ROWS = 4;
const SCROLLED_ROWS = 32;
const PRINTED_WIDTH = 660; // of A4 inside its margins, in CSS pixels, less some slack

const number = (text) => Number(text.replace(/[,%*<]/g, "").replace("inf", "Infinity") || NaN);
const collator = new Intl.Collator("en", { numeric: true });

// What has no value comes last, in either direction.
function compare(a, b, isFigure, sign) {
  if (!isFigure) return sign * collator.compare(a, b);
  const [x, y] = [number(a), number(b)];
  return Number.isNaN(x) - Number.isNaN(y) || sign * ((x > y) - (x < y));
}

function makeSortable(table) {
  const [body] = table.tBodies;
  const rows = [...body.rows];
  const heads = [...table.tHead.rows[0].cells];
  heads.forEach((head, column) => {
    if (!head.textContent) return;
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    button.addEventListener("click", () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const text = (row) => row.cells[column].textContent;
      const isFigure = head.classList.contains("figure");
      body.append(...[...rows].sort((a, b) => compare(text(a), text(b), isFigure, sign)));
    });
  });
}

function makeFilterable(table) {
  const rows = [...table.tBodies[0].rows];
  const box = Object.assign(document.createElement("input"), { type: "search" });
  const count = document.createElement("output");
  const line = Object.assign(document.createElement("p"), { className: "filter" });
  box.placeholder = box.ariaLabel = "Filter the rows";
  line.append(box, count);
  table.parentElement.before(line);
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const names = [...row.querySelectorAll(".name, .note")].map((cell) => cell.textContent);
      row.hidden = !words.every((word) => names.join(" ").toLowerCase().includes(word));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    count.textContent = `${shown} of ${rows.length} rows`;
  });
  count.textContent = `${rows.length} rows`;
}

// The leading names stay in view as a table scrolls, as far as they leave room for figures.
function pinNames(table) {
  const cells = [...table.rows[0].cells];
  const names = cells.findIndex((cell) => !cell.classList.contains("name"));
  const widths = cells.map((cell) => cell.getBoundingClientRect().width);
  let left = 0;
  for (let column = 0; column < names; column++) {
    const fits = !column || left + widths[column] < 0.6 * table.parentElement.clientWidth;
    for (const row of table.rows) {
      row.cells[column].classList.toggle("pinned", fits);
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

const tables = [...document.querySelectorAll(".scroll table")].filter((t) => !t.closest(".stop"));
for (const table of tables) {
  table.parentElement.classList.toggle("long", table.rows.length > SCROLLED_ROWS);
  const heads = [...(table.tHead?.rows[0].cells ?? [])].map((head) => head.textContent);
  for (const head of table.querySelectorAll("th")) head.classList.toggle("long-name", head.textContent.length > 18);
  if (table.closest(".outcome") && table.querySelector(".note")) {
    // On a phone these rows wrap, and each figure then needs its own label.
    table.classList.add("wraps");
    for (const cell of table.querySelectorAll("td.figure, td.note")) {
      const head = heads[cell.cellIndex];
      if (head && head !== "requirement") cell.dataset.label = head;
    }
  }
  if (heads[0] && table.closest(".groups, .gates") && table.tBodies[0].rows.length >= SORTED_ROWS) {
    makeSortable(table);
    makeFilterable(table);
  }
}
tables.forEach(fitToPaper);
tables.forEach(pinNames);
addEventListener("resize", () => tables.forEach(pinNames));
