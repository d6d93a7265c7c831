// The document beside the policy. Choosing a sentence or a line lights it up, with its counterpart.

const rows = [...document.querySelectorAll("#policy .row")];
const quotedBy = (row) => row.dataset.sentences.split(" ").filter(Boolean).map((index) => $(`S${index}`)).filter(Boolean);

for (const code of document.querySelectorAll("#policy .row > code")) {
  const holder = code.querySelector("a") ?? code;
  holder.replaceChildren(...codeLine(holder.textContent).childNodes);
  holder.lastChild.textContent = holder.lastChild.textContent.trimEnd();
}

// A link is to a line of the policy (L) or a sentence (S).
const placeOf = (name) => (/^[LS]\d+$/.test(name) ? $(name) : null);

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

// The address holds the chosen place as `at`, beside the filters.
function showAddress() {
  const target = placeOf(readAddress().get("at") ?? location.hash.slice(1));
  if (target) choose(target);
  else for (const earlier of document.querySelectorAll(".chosen")) earlier.classList.remove("chosen");
  returnToPlace();
}

function goTo(address) {
  keepPlace();
  history.pushState(null, "", address);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]'), name = link?.hash.slice(1) ?? "", target = placeOf(name);
  if ((!target && !name.includes("=")) || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  event.stopPropagation();
  if (target) {
    const state = readAddress();
    state.set("at", name);
    goTo(`#${state}`);
    choose(target, link.closest(".sentence, .row"));
  } else {
    // A browser tells nobody when a link leads to the address that it already shows.
    goTo(link.hash);
    dispatchEvent(new PopStateEvent("popstate"));
  }
});

// The list of cases scrolls to itself when it reads the address, so the place is shown after that.
function followAddress() {
  history.scrollRestoration = "manual";
  addEventListener("popstate", showAddress);
  showAddress();
}

if (!$("pack")) followAddress();
