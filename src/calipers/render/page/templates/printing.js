// Printing: folded tables are opened, and one too wide for the paper is printed in parts that each repeat its first column.
(() => {
  const PAPER = 690; // pixels between the usual margins of A4, which is narrower than Letter
  const root = document.documentElement;
  let folded = [];
  let parts = [];

  // The page still has the screen's styles when it is told of printing.
  function withPrintStyles(measure) {
    const rules = [...document.querySelector("style").sheet.cssRules].filter((rule) => rule.media);
    const queries = rules.map((rule) => rule.media.mediaText);
    for (const { media } of rules) media.mediaText = media.mediaText === "print" ? "all" : "not all";
    const result = measure();
    rules.forEach(({ media }, index) => (media.mediaText = queries[index]));
    return result;
  }

  // The positions of the columns after the first, in runs that fit beside it.
  function runsOf(table) {
    table.style.width = "min-content";
    const [first, ...widths] = [...table.rows[0].cells].map((cell) => cell.offsetWidth);
    table.style.width = "";
    const runs = [];
    let room = 0;
    widths.forEach((width, index) => {
      if (width > room || !runs.length) {
        runs.push([]);
        room = PAPER - first;
      }
      runs.at(-1).push(index + 1);
      room -= width;
    });
    return runs;
  }

  function partOf(table, run) {
    const part = Object.assign(table.parentNode.cloneNode(true), { className: "scroll part" });
    for (const row of part.querySelector("table").rows) row.replaceChildren(...[0, ...run].map((index) => row.cells[index]));
    return part;
  }

  function restore() {
    for (const details of folded) details.open = false;
    for (const part of parts) part.remove();
    root.classList.remove("measured");
    [folded, parts] = [[], []];
  }

  addEventListener("beforeprint", () => {
    restore();
    folded = [...document.querySelectorAll("details:not([open])")];
    for (const details of folded) details.open = true;
    root.classList.add("measured");
    const tables = [...document.querySelectorAll("table.grid")];
    withPrintStyles(() => tables.map(runsOf)).forEach((runs, index) => {
      const own = runs.length > 1 ? runs.map((run) => partOf(tables[index], run)) : [];
      tables[index].parentNode.before(...own);
      parts.push(...own);
    });
  });
  addEventListener("afterprint", restore);
})();
