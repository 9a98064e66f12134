// The address map: segments side by side in order of address, in rows, all to one scale.

const [HOLE, BLOCK, BLOCKER, MERGED] = [0, 1, 2, 3]; // Piece::Kind.
const USUAL_MAP_ROWS = 16;

// Gives each piece its row and its place in it.
function arrange(snapshot, request) {
  const segments = rowsOf(snapshot.segments);
  const pieces = rowsOf(snapshot.pieces);
  const sizes = segments.map((segment) => segment.bytes);
  const natural = Math.max(greatest(sizes), sum(sizes) / USUAL_MAP_ROWS, 1);
  // A request beyond all measure runs off the chart, and does not shrink the pool to nothing.
  const width = Math.max(natural, Math.min(request, 4 * natural));
  const gap = width / Math.max(220, segments.length);
  let [row, x, next] = [0, 0, 0];
  for (const segment of segments) {
    if (x > 0 && x + segment.bytes > width) [row, x] = [row + 1, 0];
    let address = segment.address;
    next += segment.pieces;
    for (const piece of pieces.slice(next - segment.pieces, next)) {
      Object.assign(piece, {
        row,
        x,
        address,
        segment,
        live: piece.kind === HOLE ? 0 : piece.span - piece.unused,
      });
      x += piece.span;
      address += piece.span;
    }
    x += gap;
  }
  return { pieces, width, rows: row + 1, segments: sum(segments.map((segment) => segment.count)) };
}

class AddressMap {
  // `request` is the one that was refused at this moment, if any.
  constructor(job, snapshot, request, onSelect) {
    Object.assign(this, { job, snapshot, request, onSelect }, arrange(snapshot, request?.bytes ?? 0));
    this.unit = unitFor(this.width);
    this.selected = null;
    byId("map-hint").textContent = snapshot.shows_holes
      ? `${counted(this.segments, "segment")} in order of address, all to one scale. Click a block; drag to zoom.`
      : "The driver placed these blocks, and does not show the holes between them. Click a block.";
    const isBlock = (piece) => piece.kind !== HOLE;
    onKeys(byId("map-chart"), {
      ArrowRight: () => this.step(1, isBlock),
      ArrowLeft: () => this.step(-1, isBlock),
      ArrowDown: () => this.step(1, (piece) => isBlock(piece) && piece.row !== this.selected?.row),
      ArrowUp: () => this.step(-1, (piece) => isBlock(piece) && piece.row !== this.selected?.row),
      p: () => this.step(1, (piece) => piece.kind === BLOCKER),
    });
  }

  step(direction, isWanted) {
    const count = this.pieces.length;
    for (let i = 0, place = this.selected?.index ?? (direction > 0 ? -1 : 0); i < count; i++) {
      place = (place + direction + count) % count;
      if (isWanted(this.pieces[place])) return this.select(this.pieces[place]);
    }
  }

  select(piece) {
    this.selected = piece;
    Plotly.relayout("map-chart", { shapes: this.outline() });
    this.onSelect(piece);
  }

  outline() {
    if (!this.selected) return [];
    const { x, span, row } = this.selected;
    const [x0, x1] = [x / this.unit.bytes, (x + span) / this.unit.bytes];
    return [
      {
        type: "rect",
        x0,
        x1,
        y0: row - 0.45,
        y1: row + 0.45,
        line: { color: color("ink"), width: 2 },
      },
    ];
  }

  describe(piece) {
    if (piece.kind === HOLE) return `<b>${formatBytes(piece.span)}</b> hole`;
    const size = `<b>${formatBytes(piece.live)}</b>`;
    if (piece.kind === MERGED)
      return `${size} in ${counted(piece.blocks, "small block")}, over ${formatBytes(piece.span)}`;
    return `${size}${piece.kind === BLOCKER ? ", blocking" : ""}<br>${asLabel(shortened(this.job.sites.where(piece.site), 90))}`;
  }

  bars(name, pieces, marker) {
    // An outline would hide a narrow block.
    const outlines = pieces.map((piece) => (piece.span > this.width / 200 ? 0.7 : 0));
    return {
      type: "bar",
      orientation: "h",
      name,
      base: pieces.map((piece) => piece.x / this.unit.bytes),
      x: pieces.map((piece) => piece.span / this.unit.bytes),
      y: pieces.map((piece) => piece.row),
      width: 0.8,
      customdata: pieces.map((piece) => piece.index),
      hoverinfo: "text",
      hovertext: pieces.map((piece) => this.describe(piece)),
      marker: { line: { color: color("paper"), width: outlines }, ...marker },
    };
  }

  // A blocking allocation may be far narrower than a pixel.
  blockerFlags(blockers) {
    return {
      mode: "markers",
      name: "blocking: keeps free memory unusable",
      x: blockers.map((blocker) => (blocker.x + blocker.span / 2) / this.unit.bytes),
      y: blockers.map((blocker) => blocker.row),
      customdata: blockers.map((blocker) => blocker.index),
      hoverinfo: "text",
      hovertext: blockers.map((blocker) => this.describe(blocker)),
      marker: {
        symbol: "diamond",
        size: 9,
        color: color("alarm"),
        line: { color: color("paper"), width: 1 },
      },
    };
  }

  // The rows above the pool.
  comparison() {
    const { bytes, largest_hole_bytes: hole } = this.request ?? {};
    if (!bytes) return [];
    const rows = [{ name: "refused request", bytes, paint: "ink" }];
    if (hole !== null && this.snapshot.shows_holes)
      rows.push({ name: "largest usable hole", bytes: hole, paint: "cached" });
    return rows.map((row, i) => ({
      type: "bar",
      orientation: "h",
      name: row.name,
      x: [row.bytes / this.unit.bytes],
      y: [i - rows.length - 0.5],
      width: 0.8,
      text: [`${row.name}: ${row.bytes ? formatBytes(row.bytes) : "none"}`],
      textposition: row.bytes > this.width / 3 ? "inside" : "outside",
      insidetextanchor: "start",
      constraintext: "none",
      marker: { color: color(row.paint) },
      hoverinfo: "none",
      showlegend: false,
    }));
  }

  draw(query) {
    const ofKind = (kind) => this.pieces.filter((piece) => piece.kind === kind);
    const isFound = (piece) => !query || matches(this.job, piece, query);
    const faded = (pieces) => pieces.map((piece) => (isFound(piece) ? 1 : 0.2));
    const [blocks, blockers, merged] = [BLOCK, BLOCKER, MERGED].map(ofKind);
    const comparison = this.comparison();
    const traces = [
      this.bars("live", blocks, { color: color("live"), opacity: faded(blocks) }),
      this.bars("hole", ofKind(HOLE), { color: color("cached") }),
      this.bars("small blocks and holes, merged", merged, {
        color: color("rounding"),
        opacity: merged.map((piece) => (query ? 0.2 : 0.3 + (0.7 * piece.live) / piece.span)),
      }),
      {
        ...this.bars("blocking", blockers, { color: color("alarm"), opacity: faded(blockers) }),
        showlegend: false,
      },
      this.blockerFlags(blockers),
      ...comparison,
    ];
    const first = comparison.length ? -comparison.length - 1 : -0.5;
    const rowHeight = Math.max(12, Math.min(40, 420 / (this.rows - first)));
    const layout = {
      height: 56 + Math.round(rowHeight * (this.rows - 0.5 - first)),
      margin: { l: 2, r: 2, t: 28, b: 24 },
      barmode: "overlay",
      hovermode: "closest",
      showlegend: true,
      legend: { ...legendAbove(), itemclick: false, itemdoubleclick: false },
      uirevision: `${this.snapshot.event} ${this.width}`,
      xaxis: axis({
        range: [0, (1.005 * this.width) / this.unit.bytes],
        ticksuffix: ` ${this.unit.name}`,
        showgrid: false,
        ticks: "outside",
        ticklabelposition: "outside right",
        tickcolor: color("rule"),
      }),
      yaxis: { range: [this.rows - 0.5, first], visible: false, fixedrange: true },
      shapes: this.outline(),
    };
    plot("map-chart", traces, layout, {
      plotly_click: ({ points }) => this.select(this.pieces[points[0].customdata] ?? null),
    });
  }
}
