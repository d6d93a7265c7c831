// The list of cases, each of which opens into its path through the rules.

// A record starts with the values that it is the first to have. Its numbers are places among all such values.
function readCases(records) {
  const shared = [];
  return records.map(([fresh, place, status, fault, names, values, outcomes]) => {
    for (const value of fresh) shared.push(value);
    return {
      key: place.split(" ").at(-1), place, status, fault,
      facts: () => shared[names].map((name, at) => [name, shared[values[at]]]),
      outcomes: outcomes.map(([result, lines, steps]) => {
        const [name, status, given, decided, before, ending, rule] = shared[result];
        return { name, status, given, decided, before, ending, rule, lines: shared[lines], steps: () => steps.map((step) => shared[step]) };
      }),
    };
  });
}

// A long name wraps after a dot or an underscore, and not within a word.
const breakable = (name) => name.split(/(?<=[._])/).map((part) => [part, element("wbr", "")]);

function browse(cases, { heads, quotes }) {
  const factsText = (item) => (item.text ??= item.facts().map((fact) => fact.join(" ")).join(", "));

  function lineLink(line) {
    const link = element("a", "place", `Line ${line}`);
    link.href = `#L${line}`;
    return link;
  }

  function chip({ name, status, given, decided, before }) {
    const sign = { agree: "✓ ", disagree: "✗ " }[status] ?? "";
    const other = status !== "agree" && decided !== null && `, decided ${decided}`;
    return element("span", `chip ${status}`, element("small", "", name), ` ${sign}`, before !== null && `${before} → `, given, other);
  }

  // One step for each rule that the case passed through, with what was found there.
  function path(outcome) {
    const found = new Map(outcome.lines.filter((line) => heads[line]).map((line) => [heads[line], []]));
    for (const [line, sentence] of outcome.steps()) {
      const head = heads[line] || line;
      found.set(head, [...(found.get(head) ?? []), sentence]);
    }
    const rank = (head) => outcome.lines.findIndex((line) => (heads[line] || line) === head);
    const deciding = heads[outcome.rule] || outcome.rule;
    const steps = [...found].sort(([one], [other]) => rank(one) - rank(other)).map(([head, said]) =>
      element("li", head === deciding ? "deciding" : said.length ? "" : "muted", lineLink(head), " ", quotes[head],
        said.length > 0 && element("ul", "", said.map((sentence) => element("li", "", sentence)))));
    const decided = outcome.decided !== null && ` It was decided as ${outcome.decided}.`;
    const before = outcome.before !== null && ` The earlier version gives ${outcome.before}.`;
    return [
      element("h4", "", `The path to ${outcome.name}`),
      element("ol", "path", steps),
      element("p", "ending", element("b", "", `So ${outcome.ending}.`), decided, before),
    ];
  }

  function matching({ search, show, rule }) {
    const tests = searchTests(search);
    const isShown = (part) => !show || (show === "changed" ? part.before != null : part.status === show);
    const fits = (item) => rule
      ? item.outcomes.some((outcome) => `${outcome.name}:${outcome.rule}` === rule && isShown(outcome))
      : show === "changed" ? item.outcomes.some(isShown) : isShown(item);
    return cases.filter((item) => fits(item) && tests.every((test) => test(`${item.place}, ${factsText(item)}`)));
  }

  caseList({
    cases,
    matching,
    summary: (item) => [
      element("span", "question", item.place.replace(/^row/, "Row").replace(/^[a-z]/, "Table $&"), element("small", "", item.fault || factsText(item))),
      element("span", "chips", item.fault ? element("span", "chip unsettled", "cannot be read") : item.outcomes.map(chip)),
    ],
    body: (item) => item.fault ? element("p", "ending", item.fault) : element("div", "case-parts",
      element("div", "", item.outcomes.map(path)),
      element("div", "", element("h4", "", "Facts"), element("dl", "facts",
        item.facts().map(([name, value]) => [element("dt", "", breakable(name)), element("dd", "", value)])))),
  });
}

if ($("pack")) unpack("pack").then((records) => browse(readCases(records), embedded("heads")));
