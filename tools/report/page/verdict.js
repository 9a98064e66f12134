// Sets the text answer of `vramtrace explain`. Its verdict ends at the first empty line, and the
// charts stand for the rest, if there are any.

function verdictElements(text, headingTag, hasCharts) {
  const lines = text.trimEnd().split("\n");
  const gap = hasCharts && lines.includes("") ? lines.indexOf("") : lines.length;
  const elements = [make(headingTag, {}, lines[0])];
  let fixes = null;
  for (const line of lines.slice(1, gap)) {
    const isIndented = line.startsWith(" ");
    const paragraph = make("p", isIndented ? { class: "indented" } : {}, ...withCode(line.trim()));
    if (line.startsWith("Fix")) elements.push((fixes = make("div", { class: "fixes" })));
    else if (!isIndented) fixes = null;
    if (fixes) fixes.append(paragraph);
    else elements.push(paragraph);
  }
  if (!hasCharts) return elements;
  const whole = make(
    "details",
    {},
    make("summary", {}, "The whole answer, as text"),
    make("pre", {}, text),
  );
  return [...elements, whole];
}
