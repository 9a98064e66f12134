// Divides the timeline's live bytes by kind of memory.

// From the bottom up, so that what lasts longest is under what comes and goes.
const KINDS = [
  ["parameters", "parameters"],
  ["optimizer state", "state"],
  ["communication buffers", "buffers"],
  ["workspaces", "buffers"],
  ["graph pools", "buffers"],
  ["kept by the job", "kept"],
  ["KV cache", "kv"],
  ["gradients", "gradients"],
  ["inputs", "inputs"],
  ["unknown", "live"],
  ["activations", "activations"],
  ["logits", "logits"],
  ["temporaries", "temporaries"],
];

// For each reading, the snapshot on either side of it that is nearer, unless only one is as high.
function nearestSnapshots({ event, live_bytes }, snapshots) {
  let next = 0;
  return event.map((number, i) => {
    while (next + 1 < snapshots.length && snapshots[next].event < number) next++;
    const sides = [Math.max(next - 1, 0), next];
    const cost = (side) =>
      Math.abs(snapshots[side].event - number) +
      (snapshots[side].ledger.live_bytes < live_bytes[i] ? event.at(-1) : 0);
    return cost(sides[0]) < cost(sides[1]) ? sides[0] : sides[1];
  });
}

// Kinds are known at the snapshots. In between, the nearest one's are cut off at the live bytes.
// Gives a layer, with its `bytes` at each reading, for each kind; none if little is known.
function kindLayers(job, view) {
  const { readings } = view.timeline;
  const known = view.snapshots.map(
    (snapshot) =>
      new Map(rowsOf(snapshot.by_category).map((row) => [job.categories[row.category], row.bytes])),
  );
  const most = (name) => greatest(known.map((sizes) => sizes.get(name) ?? 0));
  const peak = greatest(readings.live_bytes);
  if (!view.has_pool || KINDS.every(([name]) => name === "unknown" || most(name) <= peak / 10))
    return [];
  const nearest = nearestSnapshots(readings, view.snapshots);
  const left = [...readings.live_bytes];
  const layers = KINDS.map(([name, paint]) => ({
    name,
    color: paint,
    bytes: nearest.map((moment, i) => {
      const bytes = Math.min(left[i], known[moment].get(name) ?? 0);
      left[i] -= bytes;
      return bytes;
    }),
  }));
  const unknown = layers.find((layer) => layer.name === "unknown");
  unknown.bytes = unknown.bytes.map((bytes, i) => bytes + left[i]);
  unknown.name = "other live";
  return layers.filter((layer) => layer.bytes.some(Boolean));
}
