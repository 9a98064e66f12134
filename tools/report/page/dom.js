// Builds elements. The job's own text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);

function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

// The text answer puts source code between backticks.
const withCode = (text) =>
  text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? make("code", {}, part) : part));

const sizeFigure = (name, bytes) =>
  make(
    "b",
    { "data-figure": name, "data-bytes": bytes, title: counted(bytes, "byte") },
    formatBytes(bytes),
  );

// A row of buttons, one for each [value, label].
function offerChoice(id, options, onChoice) {
  byId(id).replaceChildren(
    ...options.map(([value, label]) =>
      make("button", { "data-value": value, onclick: () => onChoice(value) }, label),
    ),
  );
}

function showChoice(id, value) {
  for (const button of byId(id).children) {
    button.setAttribute("aria-pressed", button.dataset.value === String(value));
  }
}

// `actions` has a function for each key.
function onKeys(element, actions) {
  element.onkeydown = (event) => {
    if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey)
      return;
    event.preventDefault();
    actions[event.key]();
  };
}
