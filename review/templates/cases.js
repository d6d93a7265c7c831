// The list of cases, each of which opens into its path through the rules.

// A record starts with the values that it is the first to have. Its numbers are places among all such values.
function readCases(records) {
  const shared = [];
  return records.map(([fresh, place, status, fault, names, values, marks, outcomes]) => {
    for (const value of fresh) shared.push(value);
    return {
      key: place.split(" ").at(-1), place, status, fault, marks: shared[marks],
      facts: () => shared[names].map((name, at) => [name, shared[values[at]]]),
      outcomes: outcomes.map(([result, reasons]) => {
        const [name, status, given, decided, before, ending, rule] = shared[result];
        return { name, status, given, decided, before, ending, rule, reasons: () => reasons.map((reason) => shared[reason]) };
      }),
    };
  });
}

// Tests of a case for a search. A fact's name and the word after it, as in `children 5`, ask for that value.
function factTests(search, names) {
  const words = search.replace(/[“”„]/g, '"').match(/"[^"]+"|\S+/g) ?? [], tests = [];
  const isNamed = (name, word) => `.${name}`.toLowerCase().endsWith(`.${word}`);
  while (words.length) {
    const word = words.shift(), name = word.toLowerCase().replace(/[:=]$/, "");
    if (words.length && names.some((known) => isNamed(known, name))) {
      const wanted = words.shift().replace(/^"|[",]$/g, "");
      const fits = /^-?[\d.]+$/.test(wanted) ? (value) => value === wanted : searchTests(`"${wanted}"`)[0];
      tests.push((item) => [["row", item.key], ...item.facts()].some(([known, value]) => isNamed(known, name) && fits(value)));
    } else {
      const [fits] = searchTests(word);
      tests.push((item) => fits(`${item.place}, ${factsText(item)}`));
    }
  }
  return tests;
}

const factsText = (item) => (item.text ??= item.facts().map((fact) => fact.join(" ")).join(", "));

// A long name wraps after a dot or an underscore, and not within a word.
const breakable = (name) => name.split(/(?<=[._])/).map((part) => [part, element("wbr", "")]);

function browse(cases) {
  let names;
  const factNames = () => (names ??= ["row", ...new Set(cases.flatMap((item) => item.facts().map(([name]) => name)))]);

  function lineLink(line, label) {
    const link = element("a", "place", label);
    link.href = `#L${line}`;
    return link;
  }

  function chip({ name, status, given, decided, before }) {
    const sign = { agree: "✓ ", disagree: "✗ " }[status] ?? "";
    const other = status !== "agree" && decided !== null && `, decided ${decided}`;
    return element("span", `chip ${status}`, element("small", "", name), ` ${sign}`, before !== null && `${before} → `, given, other);
  }

  // One step for each rule that the outcome rests on, with what was found there.
  function path(outcome) {
    const steps = outcome.reasons().map(([line, label, decides, rule, found]) =>
      element("li", decides ? "deciding" : found.length ? "" : "muted", lineLink(line, label), " ", rule,
        found.length > 0 && element("ul", "", found.map((sentence) => element("li", "", sentence)))));
    const decided = outcome.decided !== null && ` It was decided as ${outcome.decided}.`;
    const before = outcome.before !== null && ` The earlier version gives ${outcome.before}.`;
    return [
      element("h4", "", `The path to ${outcome.name}`),
      element("ol", "path", steps),
      element("p", "ending", element("b", "", `So ${outcome.ending}.`), decided, before),
    ];
  }

  // `show` is a status, or one of the marks that say through which edit, reading or suspect a case changes.
  function matching({ search, show, rule }) {
    const tests = factTests(search, search ? factNames() : []);
    const isShown = (item, part) => !show || part.status === show || item.marks.includes(show);
    const fits = (item) => rule
      ? item.outcomes.some((outcome) => `${outcome.name}:${outcome.rule}` === rule && isShown(item, outcome))
      : isShown(item, item);
    return cases.filter((item) => fits(item) && tests.every((test) => test(item)));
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

if ($("pack")) unpack("pack").then((records) => browse(readCases(records))).then(followAddress);
