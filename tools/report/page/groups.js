// The table of what is live. The last row of a long one stands for all that are smaller, and has
// no site.

const GROUPINGS = [
  ["line", "Line"],
  ["category", "Category"],
  ["library", "Library"],
];
const THE_REST = "all smaller ones, merged";

// Takes a group or a block. `query` is in lower case.
function matches(job, item, query) {
  const names = `${job.categories[item.category]}\n${item.name ?? ""}`.toLowerCase();
  return item.site !== 0 && (names.includes(query) || job.sites.mentions(item.site, query));
}

function titleOf(job, group, grouping) {
  if (!group.site) return THE_REST;
  if (grouping === "line") return job.sites.where(group.site);
  return grouping === "category" ? job.categories[group.category] : group.name;
}

function drawTable(job, snapshot, grouping, query, onSelect) {
  const all = rowsOf(snapshot[`by_${grouping}`]);
  const total = sum(all.map((group) => group.bytes));
  const isFound = (group) =>
    grouping === "line"
      ? matches(job, group, query)
      : titleOf(job, group, grouping).toLowerCase().includes(query);
  const found = query ? all.filter(isFound) : all;
  const row = (group) => {
    const share = formatShare(group.bytes, total);
    const inner = grouping === "line" && group.site ? job.sites.inner(group.site) : "";
    const element = make(
      "tr",
      { tabindex: group === found[0] ? 0 : -1, onclick: () => onSelect(group) },
      make("td", {}, sizeFigure("row", group.bytes)),
      make("td", { class: "share", style: `--share: ${share}` }, share),
      make("td", {}, formatCount(group.blocks)),
      make(
        "td",
        {},
        ...withCode(titleOf(job, group, grouping)),
        make("p", { class: "indented" }, ...withCode(inner)),
      ),
    );
    onKeys(element, {
      Enter: () => onSelect(group),
      ArrowDown: () => element.nextElementSibling?.focus(),
      ArrowUp: () => element.previousElementSibling?.focus(),
    });
    return element;
  };
  byId("table-subject").textContent = GROUPINGS.find(([value]) => value === grouping)[1];
  byId("rows").replaceChildren(...found.map(row));
  const foundBytes = formatBytes(sum(found.map((group) => group.bytes)));
  byId("table-summary").textContent = query
    ? `${found.length} of ${counted(all.length, "row")} found, with ${foundBytes} of ${formatBytes(total)}.`
    : `${formatBytes(total)} in all.`;
}
