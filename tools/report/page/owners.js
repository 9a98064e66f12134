// Whose the memory is: a tree of modules, and a table of the variables that hold it.

function moduleTree(groups) {
  const root = { children: new Map(), bytes: 0 };
  for (const group of groups) {
    let node = root;
    node.bytes += group.bytes;
    for (const part of (group.site ? group.name : THE_REST).split(/\.(?!\*)/)) {
      if (!node.children.has(part)) node.children.set(part, { children: new Map(), bytes: 0 });
      node = node.children.get(part);
      node.bytes += group.bytes;
    }
  }
  return root;
}

function moduleElements(parent, total) {
  const largestFirst = [...parent.children].sort(([, a], [, b]) => b.bytes - a.bytes);
  return largestFirst.map(([name, node]) => {
    // A module that has all its bytes in one child shares that one's row.
    while (node.children.size === 1 && [...node.children.values()][0].bytes === node.bytes) {
      const [[part, child]] = node.children;
      [name, node] = [`${name}.${part}`, child];
    }
    const share = formatShare(node.bytes, total);
    const row = [
      make("span", { class: "size", style: `--share: ${share}` }, sizeFigure("module", node.bytes)),
      name,
    ];
    if (node.children.size === 0) return make("p", {}, ...row);
    const opened = node.bytes > total / 4 ? { open: "" } : {};
    return make("details", opened, make("summary", {}, ...row), ...moduleElements(node, total));
  });
}

function drawModules(snapshot) {
  const root = moduleTree(rowsOf(snapshot.by_module));
  byId("modules").hidden = root.bytes === 0;
  byId("module-tree").replaceChildren(...moduleElements(root, root.bytes));
}

function drawHolders(view) {
  const holders = view.holders ? rowsOf(view.holders) : [];
  byId("holders").hidden = holders.length === 0;
  byId("holders-hint").textContent = view.request
    ? "At the failure."
    : "When most was held, of the times that they were recorded.";
  const row = ({ bytes, blocks, name, what }) =>
    make(
      "tr",
      {},
      make("td", {}, sizeFigure("holder", bytes)),
      make("td", {}, formatCount(blocks)),
      make("td", {}, make("code", {}, name), what && ` ${what}`),
    );
  byId("holder-rows").replaceChildren(...holders.map(row));
}
