// The flame graph of what is live, drawn downwards from the outermost caller.

const FLAME_ROW_PIXELS = 25;
const MOST_FLAME_ROWS = 40;

// A stack of the frameworks' frames alone is shown whole.
function framesToShow(stack, showsAll) {
  const own = stack.filter((place) => !place.is_plumbing);
  return showsAll || !own.some((place) => place.line) ? stack : own;
}

// A narrow frame shows only the start. People know their own files, and a package's functions.
function frameLabel(place) {
  const parts = [place.line.split("/").at(-1), place.function];
  return (place.is_users ? parts : parts.reverse()).join(" ").trim();
}

function flameTree(job, groups, grouping, showsAll) {
  const nodeOf = (label, parent, place = null) => ({
    label,
    parent,
    place,
    bytes: 0,
    blocks: 0,
    children: new Map(),
  });
  const root = nodeOf("all", null);
  for (const group of groups) {
    const path = [root];
    const descend = (key, label, place) => {
      const { children } = path.at(-1);
      if (!children.has(key)) children.set(key, nodeOf(label, path.at(-1), place));
      path.push(children.get(key));
    };
    const stack = group.site ? framesToShow(job.sites.stack(group.site), showsAll) : [];
    if (grouping !== "line" || stack.length === 0) {
      const title = titleOf(job, group, grouping);
      descend(title, title);
    }
    for (const place of stack.reverse()) {
      descend(place.index, frameLabel(place), place);
    }
    for (const node of path) {
      node.bytes += group.bytes;
      node.blocks += group.blocks;
      node.site ??= group.site; // Holdings come largest first.
    }
  }
  return root;
}

// `focus` fills the width, below its nearest callers.
function drawFlame(focus, onSelect) {
  const pixelsPerByte = byId("flame-chart").clientWidth / focus.bytes;
  const cells = [];
  const add = (node, bytes, parent) => {
    cells.push({
      node,
      bytes,
      id: `n${cells.length}`,
      parent: parent?.id ?? "",
      depth: parent ? parent.depth + 1 : 1,
    });
    return cells.at(-1);
  };
  const addBelow = (cell) => {
    if (cell.depth === MOST_FLAME_ROWS) return;
    for (const child of cell.node.children.values()) {
      if (child.bytes * pixelsPerByte >= 2) addBelow(add(child, child.bytes, cell));
    }
  };
  const path = [];
  for (let node = focus; node; node = node.parent) path.unshift(node);
  path.splice(1, Math.max(0, path.length - MOST_FLAME_ROWS / 2));
  addBelow(path.reduce((parent, node) => add(node, focus.bytes, parent), null));

  const labelOf = ({ node, bytes }) => {
    const letters = Math.floor((bytes * pixelsPerByte - 8) / LETTER_PIXELS);
    return letters < 5
      ? " "
      : asLabel(shortened(`${node.label} (${formatBytes(node.bytes)})`, letters));
  };
  const describe = ({ label, place, bytes, blocks }) =>
    [
      `<b>${formatBytes(bytes)}</b> in ${counted(blocks, "block")}`,
      ...[label, place?.source].filter(Boolean).map((text) => asLabel(shortened(text, 100))),
    ].join("<br>");
  const isUsers = ({ node }) => node.place?.is_users;
  const trace = {
    type: "icicle",
    ids: cells.map((cell) => cell.id),
    parents: cells.map((cell) => cell.parent),
    values: cells.map((cell) => cell.bytes),
    labels: cells.map(labelOf),
    hovertext: cells.map((cell) => describe(cell.node)),
    hoverinfo: "text",
    branchvalues: "total",
    tiling: { orientation: "v" },
    pathbar: { visible: false },
    leaf: { opacity: 1 },
    textposition: "middle left",
    textfont: { size: 12, color: cells.map((cell) => color(isUsers(cell) ? "paper" : "ink")) },
    marker: {
      colors: cells.map((cell) =>
        color(isUsers(cell) ? "live" : cell.node.place ? "cached" : "soft"),
      ),
      line: { color: color("paper"), width: 1 },
    },
  };
  const height = Math.max(FLAME_ROW_PIXELS * greatest(cells.map((cell) => cell.depth)), 30);
  plot(
    "flame-chart",
    focus.bytes ? [trace] : [],
    {
      height,
      margin: { l: 0, r: 0, t: 0, b: 0 },
      xaxis: { visible: false },
      yaxis: { visible: false },
    },
    {
      plotly_icicleclick: ({ points }) => {
        const { node } = cells.find((cell) => cell.id === points[0].id);
        onSelect(node);
        drawFlame(node, onSelect);
        return false; // Plotly's own zoom would keep the shortened labels and leave out small frames.
      },
    },
  );
}
