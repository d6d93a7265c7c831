// Users' and models' text enters the page only as text nodes, never as markup.
"use strict";

const PAGE = 15, MOST_NAMES = 4;
const TOKENS = new RegExp(
  [
    "(?<comment>#.*)",
    `(?<string>"[^"]*"|(?<!\\w)'[^']*')`,
    "\\b(?<keyword>if|elif|else|and|or|not|in|is|def|return|pass|for)\\b",
    "\\b(?<value>True|False|None|\\d+(?:\\.\\d+)?)\\b",
  ].join("|"),
  "g",
);
const OUTCOMES = { confirmed: "confirmed the answer", undecided: "could not judge" };
const $ = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

// `sources` are sentences that the check rests on: their comments and code are marked.
function highlighted(lines, sources = []) {
  let marked = false;
  return lines.map((line) => {
    if (line.trimStart().startsWith("#")) marked = sources.includes(line.trim().slice(1).trim());
    const shown = element("span", marked ? "line source" : "line");
    let done = 0;
    for (const found of line.matchAll(TOKENS)) {
      const kind = Object.keys(found.groups).find((name) => found.groups[name]);
      shown.append(line.slice(done, found.index), element("span", kind, found[0]));
      done = found.index + found[0].length;
    }
    shown.append(line.slice(done) + "\n");
    return shown;
  });
}

// The format is described in _cases.py. Each text becomes a list of line numbers.
async function unpack(programs) {
  const binary = atob($("pack").textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const lines = [], texts = [[]], cases = [];
  for (const record of (await new Response(stream).text()).trimEnd().split("\n")) {
    const [newLines, newTexts, [kind, gold, id, question, scenario, history, rules, given]] = JSON.parse(record);
    for (const line of newLines) lines.push(line);
    for (const text of newTexts) texts.push(text);
    const replies = given.map(([program, answer, correct, status, check, before, reply, code, reason, sources, missing]) => (
      { program: programs[program], answer, correct, status, check, before, reply, code, reason, sources, missing }
    ));
    cases.push({ kind, gold, id, question, scenario, history, rules, replies });
  }
  return { lines, texts, cases };
}

function browse({ lines, texts, cases }, colours, shortNames) {
  const form = $("filters"), fields = form.elements;
  const linesOf = (text) => texts[text].map((line) => lines[line]);
  const read = (text) => linesOf(text).join("\n");
  const heading = (...children) => element("h4", "", ...children);
  const passage = (title, text) => text && [heading(title), element("p", "prose", read(text))];
  const bullets = (title, text) => text && element("div", "", title, element("ul", "", linesOf(text).map((line) => element("li", "", line))));
  let matches = [], lowered;

  function dot(program) {
    if (!colours.has(program)) return null;
    const made = element("i", "dot");
    made.style.background = colours.get(program);
    return made;
  }

  function verdict(reply, ...before) {
    const [kind, sign] = reply.correct === null ? ["", "–"] : reply.correct ? ["right", "✓"] : ["wrong", "✗"];
    return element("span", `chip ${kind}`, ...before, `${sign} ${reply.answer ?? reply.status}`);
  }

  function finding(reply) {
    const outcome = OUTCOMES[reply.check] ?? `changed ${reply.before} to ${reply.answer}`;
    return element("div", "finding", element("b", "", `The check ${outcome}. `), read(reply.reason),
      bullets("It rests on:", reply.sources), bullets("Missing facts:", reply.missing));
  }

  function reasoning(reply, replies) {
    const twin = replies.find((other) => other.reply === reply.reply && other.code === reply.code);
    const text = !reply.reply ? element("p", "muted", "No reply text.")
      : reply.check && twin !== reply ? element("p", "muted", `The same reply as ${twin.program}.`)
      : element("p", "prose", read(reply.reply));
    const status = reply.answer !== null && reply.status !== "ok" && element("p", "muted", `The reply was ${reply.status}.`);
    return element("div", "reply", heading(dot(reply.program), element("span", "", reply.program), verdict(reply)),
      text, status, reply.check && finding(reply));
  }

  function listing(code, replies, open) {
    const users = replies.filter((reply) => reply.code === code);
    const sources = users.flatMap((reply) => linesOf(reply.sources));
    const names = users.length > MOST_NAMES ? `${users.length} programs` : users.map((reply) => reply.program).join(", ");
    const shown = element("details", "listing", element("summary", "", "Code ", element("small", "", `shown to ${names}`)),
      element("pre", "", highlighted(linesOf(code), sources)));
    shown.open = open;
    return shown;
  }

  function body({ id, scenario, history, rules, replies }) {
    const codes = [...new Set(replies.map((reply) => reply.code))].filter(Boolean);
    const problem = element("div", "", passage("Rules", rules), passage("Facts", scenario), passage("History", history));
    const code = codes.length > 0 && element("div", "", codes.map((each, place) => listing(each, replies, place === 0)));
    return element("div", "body", element("div", "columns", problem, code),
      element("div", "replies", replies.map((reply) => reasoning(reply, replies))),
      id && element("p", "note", `id ${read(id)}`));
  }

  // A body is built when its case is first opened.
  function row(item, open) {
    const right = item.replies.filter((reply) => reply.correct).length;
    const chips = item.replies.length > MOST_NAMES
      ? element("span", "chip", `${right} of ${item.replies.length} right`)
      : item.replies.map((reply) => verdict(reply, element("small", "", shortNames.get(reply.program) ?? reply.program)));
    const gold = element("span", "chip", element("small", "", "expected"), item.gold);
    const shown = element("details", "case fold", element("summary", "",
      element("span", "question", read(item.question), element("small", "", read(item.scenario || item.history))),
      element("span", "chips", gold, chips)));
    const fill = () => shown.childElementCount === 1 && shown.append(body(item));
    shown.addEventListener("toggle", fill);
    if (open) fill();
    shown.open = open;
    return shown;
  }

  function showMore() {
    const from = $("list").childElementCount;
    $("list").append(...matches.slice(from, from + PAGE).map((item, place) => row(item, from + place === 0)));
    $("more").hidden = from + PAGE >= matches.length;
  }

  function searcher(phrase) {
    lowered ??= lines.map((line) => line.toLowerCase());
    const inLine = lowered.map((line) => line.includes(phrase));
    const inText = texts.map((text) => text.some((line) => inLine[line]));
    const inAnswer = (answer) => answer?.toLowerCase().includes(phrase);
    return (item) => inAnswer(item.gold)
      || [item.id, item.question, item.scenario, item.history, item.rules].some((text) => inText[text])
      || item.replies.some((reply) => inAnswer(reply.answer) || inText[reply.reply] || inText[reply.code] || inText[reply.reason]);
  }

  // Labels carry a leading "=", since a user's label may be "right" or "none".
  function answered(reply, wanted) {
    const tests = { "": true, right: reply.correct, wrong: !reply.correct, none: reply.answer === null };
    return tests[wanted] ?? (reply.answer !== null && wanted === `=${reply.answer}`);
  }

  function filter() {
    const { search, kind, gold, program, answer } = Object.fromEntries(new FormData(form));
    const phrase = search.trim().toLowerCase(), found = phrase ? searcher(phrase) : () => true;
    matches = cases.filter((item) =>
      (!kind || kind === item.kind || item.replies.some((reply) => reply.check === kind))
      && (!gold || gold === `=${item.gold}`)
      // As in the scores, a problem counts only if every program has a reply to it.
      && (!answer || item.replies.every((reply) => reply.correct !== null))
      && item.replies.some((reply) => (!program || program === reply.program) && answered(reply, answer))
      && found(item));
    const filtered = Boolean(phrase || kind || gold || program || answer);
    const total = `${cases.length.toLocaleString("en")} case${cases.length === 1 ? "" : "s"}`;
    $("count").textContent = filtered ? `${matches.length.toLocaleString("en")} of ${total}` : total;
    $("clear").hidden = !filtered;
    $("list").replaceChildren();
    showMore();
  }

  function filterByCell(cell) {
    const table = cell.closest("table"), given = table.rows[1].cells[cell.cellIndex].textContent;
    form.reset();
    fields.program.value = table.dataset.program;
    fields.gold.value = `=${cell.parentElement.cells[0].textContent}`;
    fields.answer.value = cell.classList.contains("apart") ? "none" : `=${given}`;
    filter();
  }

  form.addEventListener("input", filter);
  form.addEventListener("submit", (event) => event.preventDefault());
  $("more").addEventListener("click", showMore);
  $("clear").addEventListener("click", () => (form.reset(), filter()));
  for (const link of document.querySelectorAll(".confusion td a")) {
    link.addEventListener("click", () => filterByCell(link.parentElement));
  }
  filter();
}

for (const block of document.querySelectorAll("pre.code")) {
  block.replaceChildren(...highlighted(block.textContent.split("\n")));
}
if ($("cases")) {
  const { programs, colours, short } = $("cases").dataset;
  const byName = (json) => new Map(Object.entries(JSON.parse(json)));
  $("count").textContent = "Opening the cases…";
  unpack(JSON.parse(programs)).then(
    (pack) => browse(pack, byName(colours), byName(short)),
    () => ($("count").textContent = "The cases could not be opened. Try a newer browser."),
  );
}
