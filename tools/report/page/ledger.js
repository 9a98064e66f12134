// The layers of a device's ledger, from the bottom up, and their figures at one moment.

function layersOf(view) {
  return [
    { key: "live_bytes", name: "live", color: "live" },
    { key: "rounding_bytes", name: "rounding", color: "rounding" },
    { key: "cached_bytes", name: "free inside the pool", color: "cached" },
    view.has_pool
      ? { key: "outside_pools_bytes", name: "outside the pool", color: "outside" }
      : { key: "outside_pools_bytes", name: "taken from the driver", color: "live" },
    { key: "unattributed_bytes", name: "unattributed", color: "unattributed" },
    { key: "other_processes_bytes", name: "other processes", color: "others" },
  ];
}

function drawLedger(view, snapshot) {
  const free = { key: "free_bytes", name: "free", color: "paper" };
  const layers = [...layersOf(view), free].filter((layer) => snapshot.ledger[layer.key]);
  byId("ledger").hidden = layers.length === 0 && !view.timeline;
  const marks = view.markers.filter(
    (marker) => marker.kind !== "step" && marker.event === snapshot.event,
  );
  const names = marks.map((marker) => marker.label).join(", ");
  byId("moment").textContent = !view.timeline
    ? "At the failure, as far as the log shows"
    : `${names ? `${names}: at` : "At"} ${formatMoment(snapshot)}`;
  const paint = (layer) => `background: var(--${layer.color})`;
  const whole = sum(layers.map((layer) => snapshot.ledger[layer.key]));
  byId("ledger-bar").replaceChildren(
    ...layers.map((layer) =>
      make("span", {
        style: `${paint(layer)}; width: ${(100 * snapshot.ledger[layer.key]) / whole}%`,
      }),
    ),
  );
  const row = (layer) =>
    make(
      "li",
      {},
      make("span", { class: "swatch", style: paint(layer) }),
      sizeFigure(layer.key, snapshot.ledger[layer.key]),
      ` ${layer.name}`,
    );
  const { bytes: request } = view.request ?? {};
  byId("ledger-rows").replaceChildren(...layers.map(row));
  if (request && isAtFailure(view, snapshot)) {
    byId("ledger-rows").append(
      make("li", { class: "tools" }, sizeFigure("requested_bytes", request), " refused"),
    );
  }
}

const isAtFailure = (view, snapshot) =>
  !view.timeline ||
  view.markers.some((marker) => marker.kind === "failure" && marker.event === snapshot.event);
