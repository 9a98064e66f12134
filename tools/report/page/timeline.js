// The ledger over time.

const TIMELINE_COLUMNS = 600;
const MOST_STEP_LABELS = 16;
const MOST_PHASE_RUNS = 120;
const MOST_MOMENT_DOTS = 60;
const PHASE_COLOURS = {
  "set-up": "soft",
  forward: "good",
  backward: "backward",
  optimizer: "optimizer",
};
const PROJECTION = 0.12; // The room for it, as a share of the run.
const RIBBON = 0.035; // Of the chart's height.

class Timeline {
  constructor(job, view, onPick) {
    this.view = view;
    this.onPick = onPick;
    this.readings = view.timeline.readings;
    this.phases = rowsOf(view.timeline.phases);
    const kinds = kindLayers(job, view);
    const ledger = layersOf(view).map((layer) => ({ ...layer, bytes: this.readings[layer.key] }));
    this.layers = [...kinds, ...ledger.slice(kinds.length === 0 ? 0 : 1)].filter((layer) =>
      layer.bytes.some(Boolean),
    );
    this.hasKinds = kinds.length !== 0;
    // Each layer's upper edge.
    this.edges = [];
    for (const layer of this.layers) {
      const below = this.edges.at(-1);
      this.edges.push(layer.bytes.map((bytes, i) => bytes + (below ? below[i] : 0)));
    }
    this.liveEdge = this.edges[Math.max(kinds.length - 1, 0)];
    this.failure = view.needs_bytes && view.markers.find((marker) => marker.kind === "failure");
    this.top = greatest([view.total_bytes, view.needs_bytes ?? 0, greatest(this.edges.at(-1) ?? []), 1]);
    this.chosen = null;
    this.connectControls();
    this.setAxis("event");
  }

  connectControls() {
    offerChoice(
      "axis-choice",
      [
        ["event", "Events"],
        ["time_us", "Time"],
      ],
      (key) => {
        this.setAxis(key);
        this.draw();
      },
    );
    const zoomIn = () => this.zoom(1 / 3);
    const zoomOut = () => this.zoom(3);
    const reset = () => this.show(...this.whole);
    byId("zoom-in").onclick = zoomIn;
    byId("zoom-out").onclick = zoomOut;
    byId("zoom-reset").onclick = reset;
    onKeys(byId("timeline-chart"), {
      "+": zoomIn,
      "=": zoomIn,
      "-": zoomOut,
      0: reset,
      ArrowLeft: () => this.pan(-0.25),
      ArrowRight: () => this.pan(0.25),
    });
  }

  setAxis(key) {
    this.axisKey = key;
    this.divisor = key === "time_us" ? 1e6 : 1;
    this.xs = this.readings[key].map((value) => value / this.divisor);
    const [first, last] = [this.xs[0], this.xs.at(-1)];
    this.end = last + Math.max((last - first) / 200, 1 / this.divisor);
    this.whole = [first, this.end + (this.failure ? (last - first) * PROJECTION : 0)];
    this.range = this.whole;
    showChoice("axis-choice", key);
  }

  xOf(moment) {
    return moment[this.axisKey] / this.divisor;
  }

  isInView(moment) {
    return this.xOf(moment) >= this.range[0] && this.xOf(moment) <= this.range[1];
  }

  show(from, to) {
    const width = Math.min(Math.max(to - from, 4 / this.divisor), this.whole[1] - this.whole[0]);
    const start = Math.min(Math.max(from, this.whole[0]), this.whole[1] - width);
    this.range = [start, start + width];
    this.draw();
  }

  // Around the chosen moment, if that is in view.
  zoom(factor) {
    const [from, to] = this.range;
    const centre =
      this.chosen && this.isInView(this.chosen) ? this.xOf(this.chosen) : (from + to) / 2;
    this.show(centre - ((to - from) * factor) / 2, centre + ((to - from) * factor) / 2);
  }

  pan(share) {
    const [from, to] = this.range;
    this.show(from + (to - from) * share, to + (to - from) * share);
  }

  choose(snapshot) {
    this.chosen = snapshot;
    this.draw();
  }

  // Of the readings in each narrow column, those at which a layer's edge is highest, the lowest,
  // and the last. Plotly would draw them all, but slowly.
  visibleReadings() {
    const [from, to] = this.range;
    const after = this.xs.findIndex((x) => x > to);
    const end = after < 0 ? this.xs.length : after + 1;
    const columnOf = (i) => Math.floor(((this.xs[i] - from) / (to - from)) * TIMELINE_COLUMNS);
    const kept = new Set();
    for (
      let start = Math.max(
          this.xs.findLastIndex((x) => x < from),
          0,
        ),
        stop;
      start < end;
      start = stop
    ) {
      for (stop = start + 1; stop < end && columnOf(stop) === columnOf(start); ) stop++;
      for (const edge of this.edges) {
        let [low, high] = [start, start];
        for (let i = start; i < stop; i++) {
          if (edge[i] < edge[low]) low = i;
          if (edge[i] > edge[high]) high = i;
        }
        kept.add(high);
        if (edge === this.liveEdge) kept.add(low);
      }
      kept.add(stop - 1);
    }
    return [...kept].sort((a, b) => a - b);
  }

  describe(i) {
    const { event, time_us } = this.readings;
    const rows = this.layers
      .filter(({ key, bytes }) => key || bytes[i])
      .map(({ name, bytes }) => `${formatBytes(bytes[i])} ${name}`);
    return [
      `<b>${formatMoment({ event: event[i], time_us: time_us[i] })}</b>`,
      ...rows.reverse(),
    ].join("<br>");
  }

  layerTraces(unit) {
    const shown = this.visibleReadings();
    // The last reading holds to the end.
    const edgeOfChart = Math.min(this.range[1], this.end);
    const x = [...shown.map((i) => this.xs[i]), Math.max(edgeOfChart, this.xs[shown.at(-1)])];
    shown.push(shown.at(-1));
    const along = (edge, width, paint) => ({
      x,
      y: shown.map((i) => edge[i] / unit.bytes),
      mode: "lines",
      line: { shape: "hv", width, color: color(paint), simplify: false },
      hoverinfo: "skip",
    });
    const areas = this.layers.map((layer, level) => ({
      ...along(this.edges[level], 0, layer.color),
      name: layer.name,
      showlegend: !this.hasKinds || greatest(layer.bytes) > this.top / 100,
      fill: level === 0 ? "tozeroy" : "tonexty",
      fillcolor: color(layer.color),
    }));
    if (areas.length === 0) return [];
    // A spike may be thinner than a pixel, and then only an outline shows it.
    const used = { ...along(this.edges.at(-1), 0.8, "faint"), showlegend: false };
    const live = { ...along(this.liveEdge, this.hasKinds ? 0.7 : 1.2, this.hasKinds ? "ink" : "live"), showlegend: false };
    return [
      ...areas,
      used,
      { ...live, hoverinfo: "text", text: shown.map((i) => this.describe(i)) },
    ];
  }

  // Where moments are far apart, shows which can be chosen.
  momentDots(unit) {
    const snapshots = this.view.snapshots.filter((snapshot) => this.isInView(snapshot));
    if (snapshots.length > MOST_MOMENT_DOTS || this.layers.length === 0) return [];
    const x = snapshots.map((snapshot) => this.xOf(snapshot));
    const key = this.layers[0].key ?? "live_bytes";
    const y = snapshots.map((snapshot) => snapshot.ledger[key] / unit.bytes);
    const marker = { size: 6, color: color("paper"), line: { color: color("ink"), width: 1 } };
    return [{ name: "has an address map", x, y, mode: "markers", marker, hoverinfo: "skip" }];
  }

  // From what the job was using at the failure to what it would have needed. When is not known.
  projectionTraces(unit) {
    if (!this.failure) return [];
    const at = this.readings.event.indexOf(this.failure.event);
    const had = this.edges.at(-1)[at] - this.readings.cached_bytes[at];
    const needs = this.view.needs_bytes;
    const x = [this.xOf(this.failure), (this.end + 3 * this.whole[1]) / 4, this.whole[1]];
    return [
      {
        name: `projected need: ${formatBytes(needs)}`,
        x,
        y: [had, needs, needs].map((bytes) => bytes / unit.bytes),
        mode: "lines",
        line: { color: color("alarm"), width: 2, dash: "dot" },
        hoverinfo: "skip",
      },
    ];
  }

  phaseTraces() {
    const runs = this.phases
      .map((phase, i) => ({
        name: phase.name,
        from: this.xOf(phase),
        to: i + 1 < this.phases.length ? this.xOf(this.phases[i + 1]) : this.end,
      }))
      .filter((run) => run.to > this.range[0] && run.from < this.range[1] && run.name);
    if (runs.length > MOST_PHASE_RUNS) return [];
    return Object.entries(PHASE_COLOURS).flatMap(([name, paint]) => {
      const own = runs.filter((run) => run.name === name);
      if (own.length === 0) return [];
      const x = own.flatMap((run) => [run.from, run.to, null]);
      const line = { color: color(paint), width: 6 };
      return [
        {
          name,
          x,
          y: x.map(() => 0),
          yaxis: "y2",
          legend: "legend2",
          mode: "lines",
          line,
          hoverinfo: "skip",
        },
      ];
    });
  }

  upright(moment, line, layer = "above") {
    const x = this.xOf(moment);
    return { type: "line", x0: x, x1: x, yref: "y domain", y0: 0, y1: 1, line, layer };
  }

  addSteps(layout) {
    const steps = this.view.markers.filter(
      (marker) => marker.kind === "step" && this.isInView(marker),
    );
    const room = (this.range[1] - this.range[0]) / MOST_STEP_LABELS;
    let previous = -Infinity;
    for (const step of steps) {
      if (this.xOf(step) - previous < room || this.range[1] - this.xOf(step) < room / 2) continue;
      previous = this.xOf(step);
      layout.shapes.push(this.upright(step, { color: color("faint"), width: 0.6, dash: "dot" }));
      layout.annotations.push({
        x: previous,
        yref: "y domain",
        y: 0,
        xanchor: "left",
        yanchor: "bottom",
        showarrow: false,
        text: asLabel(step.label),
        font: { size: 10, color: color("faint") },
        bgcolor: color("paper"),
        opacity: 0.9,
      });
    }
  }

  // Labels that would collide go on separate lines. Returns how many lines that took.
  addLandmarks(layout) {
    const width = byId("timeline-chart").clientWidth - layout.margin.l - layout.margin.r;
    const pixelOf = (marker) =>
      ((this.xOf(marker) - this.range[0]) / (this.range[1] - this.range[0])) * width;
    const marks = this.view.markers.filter(
      (marker) => !["step", "end"].includes(marker.kind) && this.isInView(marker),
    );
    const lineEnds = [];
    for (const marker of marks.sort((a, b) => a.event - b.event)) {
      const length = LETTER_PIXELS * marker.label.length + 10;
      const hangsLeft = pixelOf(marker) > length;
      const start = pixelOf(marker) - (hangsLeft ? length : 0);
      const line = lineEnds.findLastIndex((end) => end > start) + 1;
      if (line > 2 && marker.kind === "phase") continue;
      lineEnds[line] = start + length;
      const paint = color(
        ["failure", "fragmentation_point"].includes(marker.kind) ? "alarm" : "ink",
      );
      layout.shapes.push(this.upright(marker, { color: paint, width: 1.2, dash: "dash" }));
      const height = 16 * line;
      layout.shapes.push({
        ...this.upright(marker, { color: paint, width: 1.2 }),
        ysizemode: "pixel",
        yanchor: 1,
        y1: height + 16,
      });
      layout.annotations.push({
        x: this.xOf(marker),
        yref: "y domain",
        y: 1,
        yshift: height,
        xanchor: hangsLeft ? "right" : "left",
        yanchor: "bottom",
        text: asLabel(marker.label),
        font: { color: paint },
        showarrow: false,
        borderpad: 1,
      });
    }
    return lineEnds.length;
  }

  addCapacity(layout, unit) {
    const y = this.view.total_bytes / unit.bytes;
    const line = { color: color("faint"), width: 1, dash: "dash" };
    layout.shapes.push({ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line });
  }

  draw() {
    const unit = unitFor(this.top);
    const legend = {
      orientation: "h",
      yref: "container",
      y: 0,
      yanchor: "bottom",
      itemclick: false,
      itemdoubleclick: false,
    };
    const layout = {
      height: this.hasKinds ? 400 : 330,
      margin: { l: 62, r: 12, b: this.hasKinds ? 104 : 56 },
      hovermode: "x",
      hoverdistance: -1,
      showlegend: true,
      legend: { ...legend, x: 0, y: this.hasKinds ? 0.06 : 0, traceorder: "normal" },
      legend2: { ...legend, x: 1, xanchor: "right" },
      xaxis: axis({
        range: [...this.range],
        anchor: "y2",
        showgrid: false,
        ...(this.axisKey === "event"
          ? { tickprefix: "event ", showtickprefix: "first", tickformat: ",d" }
          : { ticksuffix: " s" }),
      }),
      yaxis: axis({
        domain: [RIBBON, 1],
        range: [0, (1.02 * this.top) / unit.bytes],
        ticksuffix: ` ${unit.name}`,
        fixedrange: true,
      }),
      yaxis2: { domain: [0, RIBBON], range: [-1, 1], visible: false, fixedrange: true },
      shapes: [],
      annotations: [],
    };
    if (this.view.total_bytes) this.addCapacity(layout, unit);
    this.addSteps(layout);
    layout.margin.t = 8 + 16 * this.addLandmarks(layout);
    if (this.chosen)
      layout.shapes.push(this.upright(this.chosen, { color: color("ink"), width: 2 }));
    const ribbon = { x: [], y: [], yaxis: "y2", showlegend: false }; // Keeps the axis if there is no phase.
    plot(
      "timeline-chart",
      [
        ...this.layerTraces(unit),
        ...this.projectionTraces(unit),
        ...this.momentDots(unit),
        ...this.phaseTraces(),
        ribbon,
      ],
      layout,
      {
        plotly_click: ({ points }) => this.pickNear(points[0].x),
        plotly_doubleclick: () => this.show(...this.whole),
        plotly_relayout: (change) => {
          if ("xaxis.range[0]" in change || "xaxis.range[1]" in change)
            this.show(...byId("timeline-chart").layout.xaxis.range);
        },
      },
    );
  }

  pickNear(x) {
    const distances = this.view.snapshots.map((snapshot) => Math.abs(this.xOf(snapshot) - x));
    this.onPick(distances.indexOf(Math.min(...distances)));
  }
}
