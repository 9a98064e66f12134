// What all the charts share.

const LETTER_PIXELS = 7;

const color = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Plotly reads tags and links in any label.
const asLabel = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const axis = (settings) => ({
  gridcolor: color("rule"),
  linecolor: color("rule"),
  zeroline: false,
  ...settings,
});
const legendAbove = () => ({
  orientation: "h",
  x: 0,
  y: 1,
  yanchor: "bottom",
  traceorder: "normal",
});

function plot(id, traces, layout, handlers = {}) {
  const chart = byId(id);
  chart.style.height = `${layout.height}px`;
  const look = {
    paper_bgcolor: color("paper"),
    plot_bgcolor: color("paper"),
    font: { family: "system-ui, sans-serif", size: 12, color: color("ink") },
    hoverlabel: {
      bgcolor: color("panel"),
      bordercolor: color("faint"),
      font: { color: color("ink") },
      align: "left",
    },
  };
  const settings = {
    displayModeBar: false,
    responsive: true,
    showTips: false,
    doubleClick: "reset",
  };
  Plotly.react(chart, traces, { ...look, ...layout }, settings);
  for (const [name, handler] of Object.entries(handlers)) {
    chart.removeAllListeners(name);
    chart.on(name, handler);
  }
}
