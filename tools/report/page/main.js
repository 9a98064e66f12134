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
      ...(index === 0 ? [] : verdictElements(view.text, "h3", view.device !== null)),
    );
    byId("merged").hidden = view.merged.length === 0;
    byId("merged").lastChild.replaceChildren(
      ...view.merged.map((note) => make("li", {}, ...withCode(note))),
    );
    byId("timeline").hidden = !view.timeline;
    byId("ledger").hidden = byId("blocks").hidden = true;
    this.timeline = view.timeline && new Timeline(view, (moment) => this.showMoment(moment));
    this.picture = this.map = null;
    if (view.timeline) this.describeDevice();
    this.drawRanks();
    if (view.pictures.length !== 0) return this.showMoment(this.offerMoments());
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
    const { markers, pictures } = this.view;
    const marked = markers
      .filter((marker) => !["step", "phase"].includes(marker.kind))
      .map((marker) => ({
        ...marker,
        moment: pictures.findIndex((picture) => picture.event === marker.event),
      }))
      .filter((marker) => marker.moment >= 0)
      .sort((a, b) => a.event - b.event);
    offerChoice(
      "moment-choice",
      marked.map((marker) => [marker.moment, marker.label]),
      (moment) => this.showMoment(moment),
    );
    byId("moment-slider").max = pictures.length - 1;
    const ofKind = (kind) => marked.find((marker) => marker.kind === kind);
    return (ofKind("failure") ?? ofKind("peak"))?.moment ?? 0;
  }

  async showMoment(moment) {
    document.body.setAttribute("aria-busy", true);
    const { view } = this;
    const picture = (this.picture = view.pictures[moment]);
    showChoice("moment-choice", moment);
    byId("moment-slider").value = moment;
    this.timeline?.choose(picture);
    drawLedger(view, picture);
    // The timeline answers first, and a slider that is dragged skips the moments that it passes.
    await new Promise((resume) => setTimeout(resume, 20));
    if (picture !== this.picture) return;
    byId("blocks").hidden = !picture.pieces;
    if (picture.pieces) this.showBlocks();
    document.body.setAttribute("aria-busy", false);
  }

  showBlocks() {
    const { job, view, picture } = this;
    const request = isAtFailure(view, picture) ? view.request : null;
    const [largest] = rowsOf(picture.by_line);
    const describe = (piece) => {
      if (piece) showPiece(job, picture, piece);
      else if (request) showRequest(job, request);
      else if (largest) showGroup(job, titleOf(job, largest, "line"), largest);
      else showDetails(job, "Nothing is live", [], 0);
    };
    this.map = new AddressMap(job, picture, request, describe);
    describe(null);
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
    const { job, picture, grouping, query } = this;
    showChoice("grouping-choice", grouping);
    drawTable(job, picture, grouping, query, (holding) =>
      showGroup(job, titleOf(job, holding, grouping), holding),
    );
    const all = rowsOf(picture.by_stack);
    byId("flame").hidden = !all.some(({ site }) => site && job.sites.stack(site).length !== 0);
    if (byId("flame").hidden) return;
    const stacks = all.filter((holding) => !query || matches(job, holding, query));
    drawFlame(flameTree(job, stacks, grouping, byId("all-frames").checked), (node) =>
      showGroup(job, node.label, node),
    );
  }

  redraw() {
    if (!this.view) return;
    this.drawRanks();
    this.timeline?.draw();
    if (this.map) this.drawBlocks();
  }
}

// The data comes after this script. The verdict does not wait for the charts.
document.addEventListener("DOMContentLoaded", async () => {
  const job = await loadJob();
  const { program, device } = job.views[0];
  byId("verdict").replaceChildren(...verdictElements(job.text, "h1", device !== null));
  if (program) byId("brand").append(` of ${program}`);
  document.title = `${job.text.split("\n")[0]} (vramtrace)`;
  await loadPlotly();
  await new Page(job).showView(0);
});
