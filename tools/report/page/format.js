// Numbers as the text answer words them, for the figures that only hovering and zooming bring up.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

// The unit in which `bytes` reads best.
function unitFor(bytes) {
  let power = 0;
  while (Math.round(bytes / 1024 ** power) >= 1024) power++;
  return { name: UNITS[power], bytes: 1024 ** power };
}

function formatBytes(bytes) {
  const unit = unitFor(bytes);
  const amount = bytes / unit.bytes;
  return `${Number(amount.toPrecision(amount < 999.5 ? 3 : 4))} ${unit.name}`;
}

function formatTime(microseconds) {
  const seconds = Math.floor(microseconds / 1e6);
  if (seconds < 60) return `${(microseconds / 1e6).toFixed(3)} s`;
  const padded = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${padded(seconds / 60)}:${padded(seconds)}`;
}

const formatAge = (microseconds) =>
  microseconds < 1e6
    ? `${Number((microseconds / 1e3).toPrecision(3))} ms`
    : formatTime(microseconds);
const formatCount = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatMoment = ({ event, time_us }) => `${formatTime(time_us)}, event ${formatCount(event)}`;
const formatShare = (part, whole) => `${((100 * part) / (whole || 1)).toFixed(1)}%`;
const shortened = (text, length) =>
  text.length <= length ? text : `${text.slice(0, length - 1)}…`;
