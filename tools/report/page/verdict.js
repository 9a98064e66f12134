// Sets the answer of `vramtrace explain`. The charts stand for its details, if there are any.
function verdictElements({ verdict, details, text }, headingTag, hasCharts) {
  const [heading, ...lines] = hasCharts ? verdict : [...verdict, ...details];
  const elements = [make(headingTag, {}, heading.text)];
  let fixes = null;
  for (const line of lines) {
    const paragraph = make("p", line.is_indented ? { class: "indented" } : {}, ...withCode(line.text));
    if (!line.is_fix) fixes = null;
    else if (!fixes) {
      fixes = make("div", { class: "fixes" });
      elements.push(fixes);
    }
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
