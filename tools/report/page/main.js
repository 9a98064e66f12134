// Holds what is chosen, and has each part of the page draw it.

class Page {
  constructor(job) {
    this.job = job;
    this.grouping = "line";
    offerChoice("grouping-choice", GROUPINGS, (grouping) => {
      this.grouping = grouping;
      this.drawHoldings();
    });
    byId("search").oninput = () => this.drawBlocks();
    byId("all-frames").onchange = () => this.drawHoldings();
    byId("moment-slider").oninput = (event) => this.showMoment(Number(event.target.value));
    if (job.views.length > 1) offerViews(job.views, (index) => this.showView(index));
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redraw();
  }

  get query() {
    return byId("search").value.trim().toLowerCase();
  }

  async showView(index) {
    document.body.setAttribute("aria-busy", true);
    this.wanted = index;
    const view = await loadView(this.job.views[index]);
    if (index !== this.wanted) return;
    this.view = view;
    byId("view-choice").value = index;
    byId("view-verdict").replaceChildren(
      ...(index === 0 ? [] : verdictElements(view.answer, "h3", view.device !== null)),
    );
    byId("timeline").hidden = !view.timeline;
    byId("ledger").hidden = byId("blocks").hidden = true;
    this.timeline = view.timeline && new Timeline(this.job, view, (moment) => this.showMoment(moment));
    const merged = [...view.merged];
    if (this.timeline?.hasKinds && merged.length !== 0)
      merged.push("Kinds of memory are known at those moments, and carried over between them.");
    byId("merged").hidden = merged.length === 0;
    byId("merged").lastChild.replaceChildren(
      ...merged.map((note) => make("li", {}, ...withCode(note))),
    );
    this.snapshot = this.map = null;
    if (view.timeline) this.describeDevice();
    this.drawRanks();
    drawHolders(view);
    // Addresses explain only fragmentation.
    const main = document.querySelector("main");
    if (view.is_fragmented) main.prepend(byId("map"));
    else main.append(byId("map"));
    if (view.snapshots.length !== 0) return this.showMoment(this.offerMoments());
    this.timeline?.draw();
    document.body.setAttribute("aria-busy", false);
  }

  describeDevice() {
    const { view } = this;
    const name = this.job.views.length > 1 ? nameOf(view) : `GPU ${view.device}`;
    byId("device").textContent =
      name[0].toUpperCase() + name.slice(1) + (view.device_name && ` (${view.device_name})`);
    const names = {
      peak_live_bytes: "peak live",
      peak_reserved_bytes: "peak reserved",
      total_bytes: "capacity",
    };
    const known = Object.entries(names).filter(([key]) => view[key]);
    byId("figures").replaceChildren(
      ...known.map(([key, words]) => make("span", {}, sizeFigure(key, view[key]), ` ${words}`)),
    );
  }

  // Returns the one to open on.
  offerMoments() {
    const { markers, snapshots } = this.view;
    const marked = markers
      .filter((marker) => !["step", "phase"].includes(marker.kind))
      .map((marker) => ({
        ...marker,
        moment: snapshots.findIndex((snapshot) => snapshot.event === marker.event),
      }))
      .filter((marker) => marker.moment >= 0)
      .sort((a, b) => a.event - b.event);
    offerChoice(
      "moment-choice",
      marked.map((marker) => [marker.moment, marker.label]),
      (moment) => this.showMoment(moment),
    );
    byId("moment-slider").max = snapshots.length - 1;
    const ofKind = (kind) => marked.find((marker) => marker.kind === kind);
    return (ofKind("failure") ?? ofKind("peak"))?.moment ?? 0;
  }

  async showMoment(moment) {
    document.body.setAttribute("aria-busy", true);
    const { view } = this;
    const snapshot = view.snapshots[moment];
    this.snapshot = snapshot;
    showChoice("moment-choice", moment);
    byId("moment-slider").value = moment;
    this.timeline?.choose(snapshot);
    drawLedger(view, snapshot);
    // The timeline answers first, and a slider that is dragged skips the moments that it passes.
    await new Promise((resume) => setTimeout(resume, 20));
    if (snapshot !== this.snapshot) return;
    byId("blocks").hidden = !snapshot.pieces;
    if (snapshot.pieces) this.showBlocks();
    document.body.setAttribute("aria-busy", false);
  }

  showBlocks() {
    const { job, view, snapshot } = this;
    const request = isAtFailure(view, snapshot) ? view.request : null;
    const [largest] = rowsOf(snapshot.by_line);
    const describe = (piece) => {
      if (piece) showPiece(job, snapshot, piece);
      else if (request) showRequest(job, request);
      else if (largest) showGroup(job, titleOf(job, largest, "line"), largest);
      else showDetails(job, "Nothing is live", [], 0);
    };
    this.map = new AddressMap(job, snapshot, request, describe);
    describe(null);
    drawModules(snapshot);
    this.drawBlocks();
  }

  drawRanks() {
    if (this.job.views.length > 1)
      drawRanks(this.job.views, this.view.index, (index) => this.showView(index));
  }

  drawBlocks() {
    this.map.draw(this.query);
    this.drawHoldings();
  }

  drawHoldings() {
    const { job, snapshot, grouping, query } = this;
    showChoice("grouping-choice", grouping);
    drawTable(job, snapshot, grouping, query, (group) =>
      showGroup(job, titleOf(job, group, grouping), group),
    );
    const all = rowsOf(snapshot.by_stack);
    byId("flame").hidden = !all.some(({ site }) => site && job.sites.stack(site).length !== 0);
    if (byId("flame").hidden) return;
    const stacks = all.filter((group) => !query || matches(job, group, query));
    drawFlame(flameTree(job, stacks, grouping, byId("all-frames").checked), (node) =>
      showGroup(job, node.label, node),
    );
  }

  redraw() {
    if (!this.view) return;
    drawSweep(this.job.sweep);
    this.drawRanks();
    this.timeline?.draw();
    if (this.map) this.drawBlocks();
  }
}

// The data comes after this script. The verdict does not wait for the charts.
document.addEventListener("DOMContentLoaded", async () => {
  const job = await loadJob();
  const { program, device } = job.views[0];
  byId("verdict").replaceChildren(...verdictElements(job.answer, "h1", device !== null));
  if (program) byId("brand").append(` of ${program}`);
  document.title = `${job.answer.verdict[0].text} (vramtrace)`;
  await loadPlotly();
  drawSweep(job.sweep);
  await new Page(job).showView(0);
});
