// The table of what is live. The last row of a long one stands for all that are smaller, and has
// no site.

const GROUPINGS = [
  ["line", "Line"],
  ["category", "Category"],
  ["library", "Library"],
];
const THE_REST = "all smaller ones, merged";

// Takes a holding or a block. `query` is in lower case.
function matches(job, item, query) {
  const names = `${job.categories[item.category]}\n${item.library ?? ""}`.toLowerCase();
  return item.site !== 0 && (names.includes(query) || job.sites.mentions(item.site, query));
}

function titleOf(job, holding, grouping) {
  if (!holding.site) return THE_REST;
  if (grouping === "line") return job.sites.where(holding.site);
  return grouping === "category" ? job.categories[holding.category] : holding.library;
}

function drawTable(job, picture, grouping, query, onSelect) {
  const all = rowsOf(picture[`by_${grouping}`]);
  const total = sum(all.map((holding) => holding.bytes));
  const isFound = (holding) =>
    grouping === "line"
      ? matches(job, holding, query)
      : titleOf(job, holding, grouping).toLowerCase().includes(query);
  const found = query ? all.filter(isFound) : all;
  const row = (holding) => {
    const share = formatShare(holding.bytes, total);
    const inner = grouping === "line" && holding.site ? job.sites.inner(holding.site) : "";
    const element = make(
      "tr",
      { tabindex: holding === found[0] ? 0 : -1, onclick: () => onSelect(holding) },
      make("td", {}, sizeFigure("row", holding.bytes)),
      make("td", { class: "share", style: `--share: ${share}` }, share),
      make("td", {}, formatCount(holding.blocks)),
      make(
        "td",
        {},
        ...withCode(titleOf(job, holding, grouping)),
        make("p", { class: "indented" }, ...withCode(inner)),
      ),
    );
    onKeys(element, {
      Enter: () => onSelect(holding),
      ArrowDown: () => element.nextElementSibling?.focus(),
      ArrowUp: () => element.previousElementSibling?.focus(),
    });
    return element;
  };
  byId("table-subject").textContent = GROUPINGS.find(([value]) => value === grouping)[1];
  byId("rows").replaceChildren(...found.map(row));
  const foundBytes = formatBytes(sum(found.map((holding) => holding.bytes)));
  byId("table-summary").textContent = query
    ? `${found.length} of ${counted(all.length, "row")} found, with ${foundBytes} of ${formatBytes(total)}.`
    : `${formatBytes(total)} in all.`;
}
