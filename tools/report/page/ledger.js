// The layers of a device's ledger, from the bottom up, and their figures at one moment.

function layersOf(view) {
  return [
    { key: "live_bytes", name: "live", colour: "live" },
    { key: "rounding_bytes", name: "rounding", colour: "rounding" },
    { key: "cached_bytes", name: "free inside the pool", colour: "cached" },
    view.has_pool
      ? { key: "outside_pools_bytes", name: "outside the pool", colour: "outside" }
      : { key: "outside_pools_bytes", name: "taken from the driver", colour: "live" },
    { key: "unattributed_bytes", name: "unattributed", colour: "unattributed" },
    { key: "other_processes_bytes", name: "other processes", colour: "others" },
  ];
}

function drawLedger(view, picture) {
  const free = { key: "free_bytes", name: "free", colour: "paper" };
  const layers = [...layersOf(view), free].filter((layer) => picture.ledger[layer.key]);
  byId("ledger").hidden = layers.length === 0 && !view.timeline;
  const marks = view.markers.filter(
    (marker) => marker.kind !== "step" && marker.event === picture.event,
  );
  const names = marks.map((marker) => marker.label).join(", ");
  byId("moment").textContent = !view.timeline
    ? "At the failure, as far as the log shows"
    : `${names ? `${names}: at` : "At"} ${formatMoment(picture)}`;
  const paint = (layer) => `background: var(--${layer.colour})`;
  const whole = sum(layers.map((layer) => picture.ledger[layer.key]));
  byId("ledger-bar").replaceChildren(
    ...layers.map((layer) =>
      make("span", {
        style: `${paint(layer)}; width: ${(100 * picture.ledger[layer.key]) / whole}%`,
      }),
    ),
  );
  const row = (layer) =>
    make(
      "li",
      {},
      make("span", { class: "swatch", style: paint(layer) }),
      sizeFigure(layer.key, picture.ledger[layer.key]),
      ` ${layer.name}`,
    );
  const { bytes: request } = view.request ?? {};
  byId("ledger-rows").replaceChildren(...layers.map(row));
  if (request && isAtFailure(view, picture)) {
    byId("ledger-rows").append(
      make("li", { class: "tools" }, sizeFigure("requested_bytes", request), " refused"),
    );
  }
}

const isAtFailure = (view, picture) =>
  !view.timeline ||
  view.markers.some((marker) => marker.kind === "failure" && marker.event === picture.event);
