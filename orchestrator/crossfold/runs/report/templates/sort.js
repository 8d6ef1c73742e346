for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const now = heading.getAttribute("aria-sort");
    const falling = now ? now === "ascending" : "falling" in heading.dataset;
    for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", falling ? "descending" : "ascending");

    const words = new Intl.Collator(undefined, { numeric: true });
    const keyed = [...table.tBodies[0].rows].map((row) => {
      const cell = row.cells[heading.cellIndex];
      return { row, key: "key" in cell.dataset ? parseFloat(cell.dataset.key) : cell.textContent };
    });
    const order = (a, b) => (typeof a === "string" ? words.compare(a, b) : a - b);
    // Rows with no number go last, whichever the direction.
    keyed.sort(
      (a, b) =>
        Number.isNaN(a.key) - Number.isNaN(b.key) || (falling ? -1 : 1) * order(a.key, b.key) || 0,
    );
    table.tBodies[0].append(...keyed.map(({ row }) => row));
  });
}
