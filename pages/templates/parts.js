// Shared by every page. Users' and models' text enters a page only as text nodes, never as markup.
"use strict";

const $ = (id) => document.getElementById(id);

// Children are nodes, strings or lists of them. Empty ones are skipped, so `condition && child` works.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat(Infinity)) if (child) made.append(child);
  return made;
}

// The value that the `embed` macro wrote.
const embedded = (id) => JSON.parse($(id).textContent);

// The records that the `embed_pack` macro wrote.
async function unpack(id) {
  const binary = atob($(id).textContent), bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).text()).split("\n").filter(Boolean).map((line) => JSON.parse(line));
}

const TOKENS = new RegExp(
  [
    "(?<comment>#.*)",
    `(?<string>"[^"]*"|(?<!\\w)'[^']*')`,
    "\\b(?<keyword>if|elif|else|and|or|not|in|is|def|class|return|pass|for)\\b",
    "\\b(?<value>True|False|None|\\d+(?:\\.\\d+)?)\\b",
  ].join("|"),
  "g",
);

// One line of code with its syntax coloured, to go in a <pre>. A marked line has a yellow ground.
function codeLine(line, marked = false) {
  const shown = element("span", marked ? "line source" : "line");
  let done = 0;
  for (const found of line.matchAll(TOKENS)) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    shown.append(line.slice(done, found.index), element("span", kind, found[0]));
    done = found.index + found[0].length;
  }
  shown.append(line.slice(done) + "\n");
  return shown;
}

// A page keeps its state after the # of its address, which a browser never sends to a server.
const readAddress = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
const writeAddress = (state) => history.replaceState(history.state, "", `#${new URLSearchParams(state)}`);

// A list is filled after the page loads, too late for the browser to restore the reader's place in it.
// So each entry of the history keeps that place itself, with the folds that were open above it.
const folds = () => [...document.querySelectorAll("details:not(.case, .case *)")];
const keepPlace = () => history.replaceState({ top: scrollY, open: folds().map((fold) => fold.open) }, "");
function returnToPlace() {
  const place = history.state;
  if (place?.top === undefined) return false;
  folds().forEach((fold, at) => (fold.open = place.open[at]));
  scrollTo(0, place.top);
  return true;
}

// A test for each word or "quoted phrase" of a search. A number does not match within a longer one.
// Phones and word processors curl their quotation marks, so either form matches both.
function searchTests(search) {
  const straight = search.replace(/[“”„]/g, '"').replace(/[‘’]/g, "'");
  return [...straight.matchAll(/"([^"]+)"|\S+/g)].map(([word, phrase]) => {
    const term = phrase ?? word;
    const escaped = term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/'/g, "['‘’]").replace(/"/g, '["“”„]');
    const pattern = new RegExp(/^\d+$/.test(term) ? `(?<!\\d)${term}(?!\\d)` : escaped, "i");
    return (text) => pattern.test(text);
  });
}

// Fills the `case_list` macro with cases that can be searched, filtered and opened, a page at a time.
// The address holds the filters and the open cases, so a reload or a link restores them.
//   cases: objects, each with a `key` that names it in the address and differs from the others'.
//   summary(item), body(item): the children of its row, and what it opens into.
//   matching(filters): the cases to list, given the form's values by name.
function caseList({ cases, summary, body, matching, pageSize = 15 }) {
  const form = $("filters"), list = $("list");
  const filters = () => Object.fromEntries(new FormData(form));
  const chosen = () => Object.entries(filters()).filter(([, value]) => value);
  let matches = [], open = new Set();

  function remember() {
    // An empty `case` records that the reader closed the first case, which otherwise starts open.
    const keys = open.size || !matches.length ? [...open] : [""];
    const shown = list.childElementCount > pageSize ? [["shown", list.childElementCount]] : [];
    writeAddress([...chosen(), ...shown, ...keys.map((key) => ["case", key])]);
  }

  function row(item) {
    const shown = element("details", "case fold", element("summary", "", summary(item)));
    const link = element("a", "permalink");
    link.setAttribute("aria-label", "Link to this case"); // The style shows it. It is not one of the case's words.
    link.href = `#${new URLSearchParams({ case: item.key })}`;
    const fill = () => shown.childElementCount === 1 && shown.append(element("div", "body", body(item), link));
    shown.open = open.has(item.key);
    if (shown.open) fill();
    shown.addEventListener("toggle", () => {
      if (!shown.isConnected || shown.open === open.has(item.key)) return;
      shown.open ? open.add(item.key) : open.delete(item.key);
      fill();
      remember();
    });
    return shown;
  }

  function showUpTo(count) {
    for (const item of matches.slice(list.childElementCount, count)) list.append(row(item));
    $("more").hidden = list.childElementCount === matches.length;
  }

  function show(keys = [], count = 0) {
    matches = matching(filters());
    const places = new Map(keys.length ? matches.map((item, place) => [item.key, place]) : []);
    open = new Set(keys.length ? keys.filter((key) => places.has(key)) : matches.slice(0, 1).map((item) => item.key));
    const total = `${cases.length.toLocaleString("en")} case${cases.length === 1 ? "" : "s"}`;
    $("count").textContent = chosen().length ? `${matches.length.toLocaleString("en")} of ${total}` : total;
    const absent = keys.filter((key) => key && !cases.some((item) => item.key === key));
    $("absent").textContent = absent.length ? `This page has no case called ${absent.join(" or ")}.` : "";
    $("clear").hidden = !chosen().length;
    list.replaceChildren();
    showUpTo(Math.max(pageSize, count, ...keys.map((key) => (places.get(key) ?? 0) + 1)));
    return list.children[places.get([...open].at(-1))];
  }

  function restore() {
    const state = readAddress();
    for (const field of form.elements) field.value = state.get(field.name) ?? "";
    for (const select of form.querySelectorAll("select")) if (select.selectedIndex < 0) select.value = "";
    const lastOpened = show(state.getAll("case"), Number(state.get("shown")) || 0);
    if (returnToPlace()) return;
    if (!state.size) return void $(location.hash.slice(1))?.scrollIntoView();
    const below = lastOpened && lastOpened !== list.firstChild;
    (below ? lastOpened : form).scrollIntoView();
    (lastOpened ?? list.firstChild)?.firstChild.focus({ preventScroll: true });
  }

  form.addEventListener("input", () => (show(), remember()));
  form.addEventListener("submit", (event) => event.preventDefault());
  $("clear").addEventListener("click", () => (form.reset(), show(), remember(), form.elements.search.focus()));
  $("more").addEventListener("click", () => {
    const first = list.childElementCount;
    showUpTo(first + pageSize);
    list.children[first].firstChild.focus();
    remember();
  });
  let timer;
  addEventListener("scroll", () => (clearTimeout(timer), (timer = setTimeout(keepPlace, 100))));
  addEventListener("click", (event) => event.target.closest("a") && keepPlace(), true);
  addEventListener("beforeunload", keepPlace);
  addEventListener("popstate", () => (clearTimeout(timer), restore()));
  history.scrollRestoration = "manual";
  restore();
}

// Following a link to a section would replace the state in the address, so it keeps that state and scrolls.
addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]'), section = link && $(link.hash.slice(1));
  if (!section) return;
  event.preventDefault();
  history.pushState(null, "", readAddress().size ? location.hash : link.hash);
  if (section.tabIndex < 0) section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
});

for (const block of document.querySelectorAll("pre.code")) {
  block.replaceChildren(...block.textContent.split("\n").map((line) => codeLine(line)));
}
