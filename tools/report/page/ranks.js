// All of a job's processes and devices at a glance.

const shortNameOf = (view) =>
  view.rank !== null
    ? `rank ${view.rank}`
    : view.pid !== null
      ? `pid ${view.pid}`
      : `process ${view.index + 1}`;

function nameOf(view) {
  const parts = [shortNameOf(view), view.host, view.device === null ? "" : `GPU ${view.device}`];
  return parts.filter(Boolean).join(", ");
}

const inOrderOfRank = (views) =>
  [...views].sort((a, b) => a.rank - b.rank || a.pid - b.pid || a.device - b.device);

function offerViews(views, onChoice) {
  byId("ranks").hidden = false;
  const option = (view) => make("option", { value: view.index }, `${nameOf(view)}: ${view.causes}`);
  byId("view-choice").replaceChildren(...inOrderOfRank(views).map(option));
  byId("view-choice").onchange = (event) => onChoice(Number(event.target.value));
}

function drawRanks(allViews, shown, onChoice) {
  const views = inOrderOfRank(allViews);
  const top = greatest(views.map((view) => Math.max(view.total_bytes, view.peak_reserved_bytes)));
  const unit = unitFor(top);
  const series = (name, some, key, style) => ({
    name,
    x: some.map((view) => views.indexOf(view)),
    y: some.map((view) => view[key] / unit.bytes),
    hoverinfo: "skip",
    ...style,
  });
  const failed = views.filter((view) => view.failed);
  const describe = (view) =>
    `<b>${asLabel(nameOf(view))}</b><br>${view.causes}<br>${formatBytes(view.peak_live_bytes)} live, ` +
    `${formatBytes(view.peak_reserved_bytes)} reserved`;
  const traces = [
    series("reserved", views, "peak_reserved_bytes", {
      type: "bar",
      marker: { color: color("cached") },
      hoverinfo: "text",
      hovertext: views.map(describe),
    }),
    series("live", views, "peak_live_bytes", { type: "bar", marker: { color: color("live") } }),
    {
      name: "capacity",
      x: views.flatMap((_, place) => [place - 0.5, place + 0.5]),
      y: views.flatMap(({ total_bytes }) => Array(2).fill(total_bytes && total_bytes / unit.bytes)),
      mode: "lines",
      line: { color: color("faint"), dash: "dash", width: 1 },
      hoverinfo: "skip",
    },
    series("out of memory", failed, "peak_reserved_bytes", {
      mode: "markers",
      cliponaxis: false,
      marker: { symbol: "x", size: 11, color: color("alarm") },
    }),
  ];
  const named = views.filter((_, place) => place % Math.ceil(views.length / 16) === 0);
  const spansDevices = (view) =>
    views.some((other) => other !== view && shortNameOf(other) === shortNameOf(view));
  const place = views.findIndex((view) => view.index === shown);
  const reach = Math.max(0.47, views.length / 200);
  const layout = {
    height: 180,
    margin: { l: 62, r: 12, t: 26, b: 24 },
    barmode: "overlay",
    bargap: views.length > 100 ? 0 : 0.25,
    hovermode: "x",
    legend: legendAbove(),
    xaxis: axis({
      range: [-0.6, views.length - 0.4],
      showgrid: false,
      tickvals: named.map((view) => views.indexOf(view)),
      ticktext: named.map(
        (view) => shortNameOf(view) + (spansDevices(view) ? `, GPU ${view.device}` : ""),
      ),
    }),
    yaxis: axis({
      range: [0, (1.06 * top) / unit.bytes],
      ticksuffix: ` ${unit.name}`,
      fixedrange: true,
    }),
    shapes: [
      {
        type: "rect",
        x0: place - reach,
        x1: place + reach,
        yref: "paper",
        y0: 0,
        y1: 1,
        layer: "below",
        fillcolor: color("soft"),
        line: { color: color("faint"), width: 1 },
      },
    ],
  };
  plot("ranks-chart", traces, layout, {
    plotly_click: ({ points }) => onChoice(views[points[0].x].index),
  });
}
