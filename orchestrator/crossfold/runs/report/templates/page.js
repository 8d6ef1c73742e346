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
    table.parentElement.scrollTop = 0;
  });
}

const dotNames = document.getElementById("dot-names").children;
for (const plot of document.querySelectorAll(".plot[tabindex]")) {
  const ring = plot.querySelector(".ring");
  let found, current = -1;
  // Read from the paths on first use, from left to right. The best is in two of them.
  const dots = () =>
    (found ??= [
      ...new Map(
        [...plot.querySelectorAll("[data-names]")].flatMap((path) => {
          const names = path.dataset.names.split(" ");
          return [...path.getAttribute("d").matchAll(/M(\d+) (\d+)/g)].map(([, x, y], at) => [
            names[at],
            { x: x / 1000, y: y / 1000, name: dotNames[names[at]].textContent },
          ]);
        }),
      ).values(),
    ].sort((a, b) => a.x - b.x || a.y - b.y));
  const show = (at) => {
    const dot = dots()[(current = at)];
    ring.hidden = !dot;
    plot.querySelector("output").textContent = dot?.name ?? "";
    if (dot) Object.assign(ring.style, { left: `${100 * dot.x}%`, top: `${100 * dot.y}%` });
  };
  const point = (event) => {
    const box = plot.querySelector("svg").getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const away = dots().map((dot) => Math.hypot(dot.x * box.width - x, dot.y * box.height - y));
    // Each click goes on to the next of the dots that lie on one another.
    const nearest = Math.min(...away);
    const next = away.indexOf(nearest, current + (event.type === "pointerdown"));
    show(next < 0 || away[current] !== nearest ? away.indexOf(nearest) : next);
  };
  plot.addEventListener("pointermove", point);
  plot.addEventListener("pointerdown", point);
  plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show(-1));
  plot.addEventListener("blur", () => show(-1));
  plot.addEventListener("keydown", (event) => {
    const last = dots().length - 1;
    const [back, on] = [Math.max(current - 1, 0), Math.min(current + 1, last)];
    const moves = { ArrowLeft: back, ArrowUp: back, ArrowRight: on, ArrowDown: on };
    const to = { ...moves, Home: 0, End: last, Escape: -1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    show(to);
  });
}

for (const link of document.querySelectorAll("a.status")) {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
}
addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
