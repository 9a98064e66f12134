// What `fit --vary` found: memory against the value, with the card's line.

function drawSweep(sweep) {
  byId("sweep").hidden = !sweep;
  if (!sweep) return;
  const runs = rowsOf(sweep.runs);
  const isNumeric = runs.every((run) => run.value !== "" && Number.isFinite(Number(run.value)));
  if (isNumeric) runs.sort((a, b) => a.value - b.value);
  const top = greatest([sweep.total_bytes, ...runs.map((run) => run.needs_bytes)]);
  const unit = unitFor(top);
  const paints = ["live", "outside", "good", "others", "backward", "faint"];
  const traces = [...new Set(runs.map((run) => run.series))].map((series, i) => {
    const own = runs.filter((run) => run.series === series);
    const paint = color(paints[i % paints.length]);
    const describe = (run) =>
      asLabel(`${sweep.name}=${run.value}: `) +
      `${run.may_need_more ? "at least " : ""}${formatBytes(run.needs_bytes)}`;
    return {
      name: asLabel(series),
      x: own.map((run) => (isNumeric ? Number(run.value) : asLabel(run.value))),
      y: own.map((run) => run.needs_bytes / unit.bytes),
      text: own.map(describe),
      hoverinfo: "text",
      mode: isNumeric ? "lines+markers" : "markers",
      line: { color: paint },
      marker: { color: paint, size: 10, symbol: own.map((run) => (run.fits ? "circle" : "x")) },
    };
  });
  const y = sweep.total_bytes / unit.bytes;
  const line = { color: color("alarm"), width: 1.5, dash: "dash" };
  plot("sweep-chart", traces, {
    height: 300,
    margin: { l: 62, r: 12, t: 28, b: 44 },
    showlegend: traces.length > 1,
    legend: legendAbove(),
    xaxis: axis({
      title: { text: asLabel(sweep.name) },
      ...(isNumeric ? { tickvals: runs.map((run) => Number(run.value)) } : { type: "category" }),
    }),
    yaxis: axis({ range: [0, (1.1 * top) / unit.bytes], ticksuffix: ` ${unit.name}` }),
    shapes: [{ type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line }],
    annotations: [
      {
        text: `The card has ${formatBytes(sweep.total_bytes)}`,
        font: { color: line.color },
        xref: "paper",
        x: 0,
        y,
        xanchor: "left",
        yanchor: "bottom",
        showarrow: false,
      },
    ],
  });
}
