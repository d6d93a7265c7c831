// The list of a run's cases. A case is first described as a tree, which is both drawn and searched,
// so that the search finds exactly the words that are shown.

const MOST_NAMES = 4, MOST_LINES = 80, MOST_CHARACTERS = 6000, MOST_LINES_IN_A_QUOTATION = 8;

const node = (tag, className, ...children) => ({ tag, className, children: children.flat(Infinity).filter(Boolean) });

// The format is described in cases.py. Each text becomes the list of its lines' numbers.
function readCases(records) {
  const lines = [], texts = [], cases = [];
  for (const [newLines, newTexts, [kind, key, gold, id, question, scenario, history, rules, given]] of records) {
    for (const line of newLines) lines.push(line);
    for (const text of newTexts) texts.push(text);
    const replies = given.map(([program, answer, correct, status, check, before, credit, reply, code, reason, sources, missing, more]) => (
      { program, answer, correct, status, check, before, credit, reply, code, reason, sources, missing, more }
    ));
    cases.push({ kind, key, gold, id, question, scenario, history, rules, replies });
  }
  return { lines, texts, cases };
}

// For each line of code, whether it is a comment that quotes one of the sentences, or the code under one.
function quotingLines(code, sentences) {
  const plain = (text) => text.trim().replace(/\s+/g, " ");
  const wanted = new Set(sentences.map(plain)), indent = (line) => line.search(/\S/);
  const comments = code.map((line) => line.match(/^\s*#(.*)/)?.[1]);
  let depth = -1, quotedUpTo = -1;
  return code.map((line, at) => {
    for (let end = at; comments[end] !== undefined && end < at + MOST_LINES_IN_A_QUOTATION; end++) {
      if (wanted.has(plain(comments.slice(at, end + 1).join(" ")))) quotedUpTo = Math.max(quotedUpTo, end);
    }
    const otherSentence = comments[at] !== undefined && !/^\s*(assumed|fitted):/.test(comments[at]);
    if (at <= quotedUpTo) depth = indent(line);
    else if (otherSentence || indent(line) < depth) depth = -1;
    return depth >= 0;
  });
}

function browse({ lines, texts, cases }, programs) {
  const linesOf = (text) => texts[text].map((line) => lines[line]);
  const read = (text) => linesOf(text).join("\n");
  // A leaf of the tree: one of the stored texts, and how to draw its lines.
  const stored = (text, drawLines = (shown) => shown.join("\n")) => text && { text, drawLines };
  const isLong = (text) => texts[text].length > MOST_LINES || read(text).length > MOST_CHARACTERS;
  const namesOf = (replies) => replies.length > MOST_NAMES
    ? `${replies.length} programs` : replies.map((reply) => programs[reply.program].label).join(", ");

  const row = (tag, line) => element("tr", "", line.split("\t").map((cell) => element(tag, "", cell)));
  const FORMS = {
    text: (shown) => element("span", "prose", shown.join("\n")),
    list: (shown) => element("ul", "", shown.map((line) => element("li", "", line))),
    table: ([header, ...rows]) => element("div", "table", element("table", "", row("th", header), rows.map((line) => row("td", line)))),
  };
  const field = (title, text, form) => text && node("div", "field", node("b", "", `${title}: `), stored(text, FORMS[form]));

  // Only a long text scrolls by itself, and it starts at its first highlighted line.
  function box(tag, className, text, content = (shown) => shown.join("\n")) {
    return stored(text, (shown) => {
      const made = element(tag, className, content(shown));
      if (!isLong(text)) return made;
      made.classList.add("clipped");
      made.tabIndex = 0;
      const first = made.querySelector(".source");
      if (first) requestAnimationFrame(() => (made.scrollTop = first.offsetTop - made.offsetTop - 40));
      return made;
    });
  }

  function verdict(reply, ...before) {
    const [kind, sign] = reply.correct === null ? ["", "–"] : reply.correct ? ["right", "✓"] : ["wrong", "✗"];
    // A metric such as F1 gives part of the credit for an answer that is nearly right.
    if (reply.credit > 0 && reply.credit < 1) {
      const credit = Math.min(Math.max(reply.credit, 0.01), 0.99).toFixed(2);
      return node("span", "chip partly", before, `◐ credit ${credit}: ${reply.answer ?? reply.status}`);
    }
    return node("span", `chip ${kind}`, before, `${sign} ${reply.answer ?? reply.status}`);
  }

  function checkSentence({ check, before, answer }) {
    if (check === "confirmed") return "The check confirmed the answer.";
    if (check !== "changed") return `The check could not judge${answer === null ? "" : ", so the model's answer stands"}.`;
    return before === null ? `The reply gave no answer, and the check gave ${answer}.` : `The check changed ${before} to ${answer}.`;
  }

  function account(reply) {
    const parts = [
      (reply.check || reply.reason) && node("div", "", reply.check && node("b", "", `${checkSentence(reply)} `), stored(reply.reason)),
      field("It rests on", reply.sources, "list"),
      field("Missing facts", reply.missing, "list"),
      reply.more.map(([title, text, isTable]) => field(title, text, isTable ? "table" : "text")),
    ];
    return parts.flat().some(Boolean) && node("div", "finding", parts);
  }

  function reasoning(reply, replies) {
    const { label, colour } = programs[reply.program], grounds = account(reply);
    const twin = replies.find((other) => other.reply === reply.reply && other.code === reply.code);
    const text = !reply.reply ? !grounds && node("p", "muted", "No reply text.")
      : reply.check && twin !== reply ? node("p", "muted", `The same reply as ${programs[twin.program].label}.`)
      : node("p", "prose", stored(reply.reply));
    const status = reply.answer !== null && reply.status !== "ok" && node("p", "muted", `The reply's status is ${reply.status}.`);
    const heading = node("h4", "", { ...node("i", "dot"), colour }, node("span", "", label), verdict(reply));
    return node("div", "reply", heading, text, status, grounds);
  }

  function listing(code, replies, open) {
    const users = replies.filter((reply) => reply.code === code), citing = users.filter((reply) => reply.sources);
    const drawCode = (shown) => {
      const marked = quotingLines(shown, citing.flatMap((reply) => linesOf(reply.sources)));
      return shown.map((line, at) => codeLine(line, marked[at]));
    };
    const legend = citing.length > 0 && node("p", "note legend", node("i", "swatch source"),
      `Highlighted: the sentences that the answer of ${namesOf(citing)} rests on, and their code.`);
    const title = node("summary", "", "Code ", node("small", "", `used by ${namesOf(users)}`));
    return { ...node("details", "listing", title, legend, box("pre", "", code, drawCode)), open };
  }

  function body({ scenario, history, rules, replies }) {
    const passage = (title, text) => text && [node("h4", "", title), box("p", "prose", text)];
    const problem = node("div", "", passage("Rules", rules), passage("Scenario", scenario), passage("History", history));
    const codes = [...new Set(replies.map((reply) => reply.code))].filter(Boolean);
    const cited = replies.find((reply) => reply.code && reply.sources)?.code ?? codes[0];
    const code = codes.length > 0 && node("div", "", codes.map((each) => listing(each, replies, each === cited)));
    return [node("div", "columns", problem, code), node("div", "replies", replies.map((reply) => reasoning(reply, replies)))];
  }

  function summary({ id, question, scenario, history, gold, replies }) {
    const chips = replies.length > MOST_NAMES
      ? node("span", "chip", `${replies.filter((reply) => reply.correct).length} of ${replies.length} right`)
      : replies.map((reply) => verdict(reply, node("small", "", `${programs[reply.program].label} `)));
    return [
      node("span", "question", stored(question), node("small", "", stored(scenario || history))),
      node("span", "chips", id && node("small", "id", `id ${read(id)}`), node("span", "chip", node("small", "", "expected "), gold), chips),
    ];
  }

  function draw(tree) {
    if (typeof tree === "string") return tree;
    if (tree.text) return tree.drawLines(linesOf(tree.text));
    const made = element(tree.tag, tree.className, tree.children.map(draw));
    if (tree.colour) made.style.background = tree.colour;
    if (tree.open) made.open = true;
    return made;
  }

  // The stored texts that a case shows, and the rest of its words as one string.
  function index(item) {
    const numbers = new Set(), words = new Set();
    const walk = (tree) => typeof tree === "string" ? words.add(tree) : tree.text ? numbers.add(tree.text) : tree.children.forEach(walk);
    [...summary(item), ...body(item)].forEach(walk);
    return { numbers: [...numbers], words: [...words].join(" ") };
  }

  function searched(items, search) {
    for (const test of searchTests(search)) {
      const inLine = [], inText = [];
      const holds = (text) => (inText[text] ??= texts[text].some((line) => (inLine[line] ??= test(lines[line]))));
      items = items.filter((item) => test((item.index ??= index(item)).words) || item.index.numbers.some(holds));
    }
    // "id 135" also finds cases that mention 135 dollars, so the case with that id goes first.
    const id = search.toLowerCase().split(/\s+/).filter((word) => word && word !== "id").join(" ");
    const hasId = (item) => read(item.id).toLowerCase() === id;
    return id ? [...items.filter(hasId), ...items.filter((item) => !hasId(item))] : items;
  }

  // Labels carry a leading "=", since a user's label may be "right" or "none".
  function answered(reply, wanted) {
    const tests = { "": true, right: reply.correct, wrong: !reply.correct, none: reply.answer === null };
    return tests[wanted] ?? (reply.answer !== null && wanted === `=${reply.answer}`);
  }

  // A kind such as "0-1" asks for the cases that program 0 got wrong and program 1 right.
  function isOfKind(item, kind) {
    const [, wrong, right] = kind.match(/^(\d+)-(\d+)$/) ?? [];
    const outcome = (program) => item.replies.find((reply) => reply.program === Number(program))?.correct;
    if (wrong) return outcome(wrong) === false && outcome(right) === true;
    return kind === item.kind || item.replies.some((reply) => reply.check === kind);
  }

  function matching({ search, kind, gold, program, answer }) {
    return searched(cases.filter((item) =>
      (!kind || isOfKind(item, kind))
      && (!gold || gold === `=${item.gold}`)
      // As in the scores, a problem counts only if every program has a reply to it.
      && (!answer || item.replies.every((reply) => reply.correct !== null))
      && item.replies.some((reply) => (!program || program === programs[reply.program].name) && answered(reply, answer))), search);
  }

  function drawBody(item) {
    const parts = body(item).map(draw);
    // A cited sentence may be quoted nowhere in the code, and then there is no highlight to explain.
    for (const legend of parts[0].querySelectorAll(".legend")) if (!legend.nextSibling.querySelector(".source")) legend.remove();
    return parts;
  }

  caseList({ cases, matching, summary: (item) => summary(item).map(draw), body: drawBody });
}

if ($("cases")) {
  $("count").textContent = "Opening the cases…";
  unpack("pack").then(
    (records) => browse(readCases(records), embedded("programs")),
    () => ($("count").textContent = "The cases could not be opened. Try a newer browser."),
  );
}
