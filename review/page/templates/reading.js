// The document beside the policy. Choosing a sentence or a line lights it up, with its counterpart.

const rows = [...document.querySelectorAll("#policy .row")];
const sentences = [...document.querySelectorAll("#document .sentence")];
const quotedBy = (row) => row.dataset.sentences.split(" ").filter(Boolean).map((index) => $(`S${index}`)).filter(Boolean);

for (const code of document.querySelectorAll("#policy .row > code")) {
  const holder = code.querySelector("a") ?? code;
  holder.replaceChildren(...codeLine(holder.textContent).childNodes);
  holder.lastChild.textContent = holder.lastChild.textContent.trimEnd();
}

// A link is to a line of the policy (L), a line of the document (D) or a sentence (S).
function placeOf(name) {
  if (!/^[LDS]\d+$/.test(name)) return null;
  return name[0] === "D" ? sentences.find((sentence) => +sentence.dataset.line >= +name.slice(1)) : $(name);
}

function scrollInPane(target) {
  const pane = target.closest(".pane");
  pane.scrollTop += target.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 3;
}

// The declarations come first in a policy, and the rules are what a reader has come for.
const firstRule = rows.find((row) => quotedBy(row).length);
if (firstRule) scrollInPane(firstRule);

function choose(target, from) {
  const sentence = [target, from].find((place) => place?.matches(".sentence"));
  const starts = sentence ? rows.filter((row) => quotedBy(row).includes(sentence)) : [target];
  const heads = new Set(starts.map((row) => row.dataset.head).filter((head) => head !== "0"));
  const lines = rows.filter((row) => row === target || heads.has(row.dataset.head));
  const quoted = sentence ? [sentence] : lines.flatMap(quotedBy);
  for (const earlier of document.querySelectorAll(".chosen")) earlier.classList.remove("chosen");
  for (const place of [...lines, ...quoted]) place.classList.add("chosen");
  target.closest("details")?.setAttribute("open", "");
  // The pane in which the reader chose something stays where it is.
  for (const place of [lines[0], quoted[0], target]) {
    if (place && place.closest(".pane") !== from?.closest(".pane")) scrollInPane(place);
  }
  const isStacked = getComputedStyle($("policy")).overflowY === "visible";
  if (isStacked) target.scrollIntoView({ block: "center" });
  else if (from) target.scrollIntoView({ block: "nearest" });
  else $("reading").scrollIntoView();
  // The focus goes to the link that leads back, so Enter goes to and fro.
  const links = target.matches(".sentence") ? [target] : from ? [...starts, target] : [target];
  const focused = links.map((place) => place.querySelector("a")).find(Boolean) ?? target;
  if (focused === target) target.tabIndex = -1;
  focused.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]'), target = link && placeOf(link.hash.slice(1));
  if (!target) return;
  event.preventDefault();
  event.stopPropagation();
  choose(target, link.closest(".sentence, .row"));
});
