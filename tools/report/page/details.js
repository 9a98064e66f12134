// The panel that describes whatever was clicked.

function stackElements(job, site, heading) {
  const stack = site ? job.sites.stack(site) : [];
  if (stack.length === 0) return [];
  const frame = (place) =>
    make(
      "li",
      place.is_users ? { class: "users" } : {},
      [place.line, place.function].filter(Boolean).join(" in "),
      ...(place.source ? [make("code", {}, place.source)] : []),
    );
  return [
    make("p", { class: "hint" }, heading),
    make("ol", {}, ...stack.map(frame)),
    ...stackElements(job, job.sites.forward(site), "It is the backward of:"),
  ];
}

// `facts` are [name, value]; one without a value is left out.
function showDetails(job, title, facts, site, stackHeading = "Allocated at, innermost first:") {
  const list = facts
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]);
  byId("details").replaceChildren(
    make("h3", {}, ...withCode(title)),
    make("dl", {}, ...list),
    ...stackElements(job, site, stackHeading),
  );
}

function showPiece(job, snapshot, piece) {
  const { segment } = piece;
  const place = [
    ["Address", segment.count === 1 && `0x${piece.address.toString(16)}`],
    ["Segment", snapshot.shows_holes && segment.count === 1 && formatBytes(segment.bytes)],
    ["Segments", segment.count > 1 && formatCount(segment.count)],
  ];
  if (piece.kind === HOLE)
    return showDetails(job, "Hole", [["Size", sizeFigure("size", piece.span)], ...place], 0);
  if (piece.kind === MERGED) {
    const facts = [
      ["Live", sizeFigure("size", piece.live)],
      ["Over", formatBytes(piece.span)],
      ...place,
    ];
    return showDetails(job, `${counted(piece.blocks, "small block")}, merged`, facts, 0);
  }
  const hasTimes = snapshot.event !== null;
  const facts = [
    ["Size", sizeFigure("size", piece.live)],
    ["Rounding", piece.unused && formatBytes(piece.unused)],
    [
      "Age",
      hasTimes &&
        `${formatAge(snapshot.time_us - piece.time_us)}, ${counted(snapshot.event - piece.event, "event")}`,
    ],
    ["Made at", hasTimes && formatMoment(piece)],
    ["Category", job.categories[piece.category]],
    ...place,
  ];
  showDetails(job, piece.kind === BLOCKER ? "Blocking allocation" : "Block", facts, piece.site);
}

// Takes a row of the table or a frame of the flame graph.
function showGroup(job, title, { bytes, blocks, site }) {
  const facts = [
    ["Live", sizeFigure("size", bytes)],
    ["Blocks", formatCount(blocks)],
  ];
  showDetails(job, title, facts, site, "The largest was allocated at, innermost first:");
}

function showRequest(job, { bytes, largest_hole_bytes: hole, site }) {
  const facts = [
    ["Size", bytes && sizeFigure("size", bytes)],
    ["Largest usable hole", hole && sizeFigure("largest_hole_bytes", hole)],
  ];
  showDetails(job, "The refused request", facts, site, "Asked for at, innermost first:");
}
