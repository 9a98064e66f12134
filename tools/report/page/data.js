// Unpacks what report_data.cc wrote.

function inflate(base64, format) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream(format));
  return new Response(stream).text();
}

// The text of each part.
function unpack(id) {
  const { textContent, dataset } = document.getElementById(`packed-${id}`);
  return Promise.all(textContent.split(" ").map((part) => inflate(part, dataset.format)));
}

function rowsOf(table) {
  const names = Object.keys(table);
  return table[names[0]].map((_, index) => {
    const row = { index };
    for (const name of names) row[name] = table[name][index];
    return row;
  });
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const greatest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);

// The stacks that all views share. Numbers count from 1, and 0 means none.
class Sites {
  constructor({ places, calls, sites }) {
    this.places = rowsOf(places);
    this.calls = calls;
    this.sites = sites;
    this.searchable = new Map();
  }

  where(site) {
    return this.sites.where[site - 1] || this.sites.inner[site - 1];
  }

  // The package's line or the operation, under the user's line.
  inner(site) {
    return this.sites.where[site - 1] ? this.sites.inner[site - 1] : "";
  }

  forward(site) {
    return this.sites.forward[site - 1];
  }

  // Innermost first.
  stack(site) {
    const stack = [];
    for (let call = this.sites.call[site - 1]; call; call = this.calls.caller[call - 1]) {
      stack.push(this.places[this.calls.place[call - 1] - 1]);
    }
    return stack;
  }

  // `query` is in lower case.
  mentions(site, query) {
    if (!site) return false;
    if (!this.searchable.has(site)) {
      const frames = this.stack(site).map(
        (place) => `${place.line} ${place.function} ${place.source}`,
      );
      this.searchable.set(
        site,
        [this.where(site), this.inner(site), ...frames].join("\n").toLowerCase(),
      );
    }
    return this.searchable.get(site).includes(query);
  }
}

async function loadJob() {
  const job = JSON.parse((await unpack("job"))[0]);
  return {
    answer: job.answer,
    categories: job.categories,
    sweep: job.sweep,
    views: rowsOf(job.views),
    sites: new Sites(job),
  };
}

async function loadView(summary) {
  const parts = await unpack(`view-${summary.index}`);
  const [first, ...snapshots] = parts.map((text) => JSON.parse(text));
  const view = { ...summary, ...first };
  view.snapshots.push(...snapshots.flat());
  view.markers = view.timeline ? rowsOf(view.timeline.markers) : [];
  for (const column of Object.values(view.timeline?.readings ?? {})) {
    for (let i = 1; i < column.length; i++) column[i] += column[i - 1];
  }
  return view;
}

async function loadPlotly() {
  const script = document.createElement("script");
  [script.textContent] = await unpack("plotly");
  document.head.append(script);
}
