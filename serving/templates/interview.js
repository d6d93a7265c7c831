// The interview. The server keeps nothing, so every answer so far is sent at each step.
//
// An answer is { fact, value, names, quotation }, with no value for "I don't know". Every answer that was ever
// given stays in `log`, in the tab's storage, so that going back erases none. A state is { steps, prose }, and
// each step lists the places in the log of what one form gave. States go into the browser's history, which so
// holds no answer: once "Start again" has emptied the log, Back has nothing to show.

const takes = (key) => settings.takes.includes(key);
const START = { steps: [], prose: takes("scenario") ? null : {} };
const DOUBLE_TAP_MILLISECONDS = 600;
let id, log, state = START, isWaiting = false, skippedAt = -Infinity;

function startCase() {
  id = Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  log = [];
  remember();
}

const remember = () => (sessionStorage.case = JSON.stringify({ id, log }));
const logged = (answers) => answers.map((answer) => log.push(answer) - 1);
const inForce = ({ steps }) => steps.flat().map((place) => log[place]);
const lastGiven = (fact) => [...log, ...inForce(state)].findLast((answer) => answer.fact === fact);

// Shows the place that the browser's history is at.
function resume() {
  // A link may carry the token after its #. It is not a form's text, so a + in it is a +.
  const [, token] = location.hash.match(/^#token=(.*)/) ?? [];
  if (token !== undefined) {
    keepToken(token.replace(/%([0-7][0-9a-f])/gi, (_, code) => String.fromCharCode(parseInt(code, 16))));
    history.replaceState(history.state ?? { id, ...state }, "", location.pathname + location.search);
  }
  if (sessionStorage.case) ({ id, log } = JSON.parse(sessionStorage.case));
  else startCase();
  isWaiting = false;
  const isThisCase = history.state?.id === id;
  if (!isThisCase) clearPage();
  moveTo(isThisCase ? history.state : START, { isNew: false });
}

const keepToken = (token) => (sessionStorage.token = token.trim().replace(/[^ -~]/g, "?"));

function requestFor(next) {
  const always = { id, language: language.code, interview: true, ...log[next.prose?.place] };
  if (!takes("facts")) return always;
  const facts = Object.create(null), skipped = [], names = {};
  for (const answer of inForce(next)) {
    const steps = answer.fact.split("."), last = steps.pop();
    if (answer.value === undefined) skipped.push(answer.fact);
    else steps.reduce((within, step) => (within[step] = recordAt(within, step)), facts)[last] = structuredClone(answer.value);
    answer.names?.forEach((name, at) => name && (names[`${answer.fact}.${at}`] = name));
  }
  return { facts, skipped, names, ...always };
}

const recordAt = (within, step) => (Object.hasOwn(within, step) && within[step]) || {};

// Whatever is not our server's own reply, such as a proxy's page, counts as no answer.
async function post(body) {
  const headers = { "Content-Type": "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const signal = AbortSignal.timeout(body.scenario ? 900_000 : 40_000);
  try {
    const response = await fetch("decide", { method: "POST", headers, signal, body: JSON.stringify(body) });
    const reply = await response.json();
    if (reply.policy && response.status !== 503) return { ...reply, status: response.status };
  } catch {
    // The message below is true of every such failure.
  }
  return { error: say("The server did not answer. Your answers are kept: try again.") };
}

let moves = 0;

// Moves to a state if the server accepts it. `reopened` is a fact to ask for again.
async function moveTo(next, { isNew = true, reopened } = {}) {
  if (isWaiting) return;
  const move = ++moves, retry = () => moveTo(next, { isNew, reopened });
  isWaiting = true;
  $("step").ariaBusy = "true";
  const reply = next.prose || takes("facts") ? await post(requestFor(next)) : {};
  if (move !== moves) return;
  isWaiting = false;
  $("step").ariaBusy = "false";
  if (reply.status === 401) return askForToken(retry);
  if (reply.error) return showRefusal(reply, next, retry);
  // The facts that a model read become answers, so that it is called once and each can be changed.
  const read = reply.read?.map(({ fact, value, quotation }) => logged([{ fact, value, quotation }]));
  state = read ? { steps: read, prose: {} } : { steps: next.steps, prose: next.prose };
  remember();
  history[isNew ? "pushState" : "replaceState"]({ id, ...state }, "");
  showSurroundings(reply);
  const question = reply.answers?.[reopened] ?? reply.missing?.[0];
  if (!state.prose) askForScenario();
  else if (question) askFor(question, question.fact === reopened);
  else if (reply.presumptions.length) askAboutPresumptions(reply.presumptions);
  else showDecision(reply);
}

function showRefusal({ error, field }, next, retry) {
  const message = error.replace(`${field}: `, "");
  if ($("step").firstChild) return showFault(message, field);
  // An answer from before a reload may not suit a policy that has changed since. It alone is asked again.
  const steps = without(next.steps, (fact) => fact === field);
  if (steps.flat().length < next.steps.flat().length) return moveTo({ ...next, steps }, { isNew: false });
  showStep(element("div", "actions", button(say("Try again"), "primary", retry), button(say("Start again"), "link", restart)));
  showFault(message);
}

function showFault(message, fact) {
  const about = [...$("step").querySelectorAll(".asking")].find((question) => question.dataset.fact === fact);
  about?.after($("fault"));
  $("fault").textContent = message;
  (about ?? $("step")).querySelector("input:enabled, select, textarea")?.focus();
  $("fault").scrollIntoView({ block: "nearest" });
}

function clearPage() {
  $("step").after($("fault"));
  for (const part of ["step", "given", "progress"]) $(part).replaceChildren();
  $("answers").hidden = true;
}

function showStep(...nodes) {
  const fault = withProperties($("fault"), { textContent: "" });
  $("step").replaceChildren(...nodes);
  $("step").querySelector(".actions").before(fault);
  const wanted = ["input:checked", "input:enabled, select, textarea", "[tabindex]", "button"];
  wanted.map((selector) => $("step").querySelector(selector)).find(Boolean).focus({ preventScroll: true });
  scrollTo(0, 0);
}

let legends = 0;

function questionBox(legend, controls, fact = "") {
  const heading = withProperties(element("legend", "", legend), { id: `asked${legends++}` });
  const box = element("fieldset", "asking", heading, element("div", "controls", controls));
  box.dataset.fact = fact;
  for (const control of box.querySelectorAll("input:not(label *, [aria-label], [id]), select, textarea")) {
    control.setAttribute("aria-labelledby", heading.id);
    control.setAttribute("aria-describedby", "fault");
  }
  return box;
}

function showForm(questions, buttons, onsubmit) {
  const form = element("form", "card", questions, element("div", "actions", button(say("Continue"), "primary"), buttons));
  form.noValidate = true;
  form.onsubmit = (event) => {
    event.preventDefault();
    try {
      onsubmit();
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      showFault(error.message);
    }
  };
  showStep(form);
}

const questionInWords = (asked) => [asked.about && element("small", "", asked.about), asked.question];
const boxFor = (asked, control) =>
  questionBox(questionInWords(asked), [asked.hint && element("p", "muted", asked.hint), control.nodes], asked.fact);

// A fact may still be missing after an answer such as "n/a" or "under 18". It is then asked for afresh.
function askFor(asked, isChange) {
  const wasNotEnough = !isChange && inForce(state).some((answer) => answer.fact === asked.fact);
  const control = controlFor(asked, wasNotEnough ? undefined : lastGiven(asked.fact));
  const request = say("Give an answer, or choose “I don't know”.");
  const answerWith = (value) => give([{ fact: asked.fact, value, names: value ? control.names?.() : undefined }]);
  const skip = button(say("I don't know"), "", () => {
    skippedAt = performance.now();
    answerWith();
  });
  // The next question has this button in the same place, so a double tap would skip that one too.
  const pause = skippedAt + DOUBLE_TAP_MILLISECONDS - performance.now();
  skip.disabled = pause > 0;
  setTimeout(() => (skip.disabled = false), pause);
  const leave = isChange ? button(say("Cancel"), "link", () => moveTo(state, { isNew: false })) : backButton();
  showForm(boxFor(asked, control), [skip, leave], () => {
    const value = control.read();
    if (value === undefined) throw new RangeError(request);
    answerWith(value);
  });
  if (wasNotEnough) showFault(request);
}

function askAboutPresumptions(presumptions) {
  const controls = presumptions.map((asked) => controlFor(asked, lastGiven(asked.fact) ?? { value: asked.presumed }, true));
  const heading = element("h2", "", say("Last, check what we have presumed"));
  const note = element("p", "muted", say("Change any answer that is not true of you."));
  const boxes = element("div", "together", presumptions.map((asked, at) => boxFor(asked, controls[at])));
  showForm([heading, note, boxes], backButton(), () =>
    give(presumptions.map(({ fact }, at) => ({ fact, value: controls[at].read(), names: controls[at].names?.() }))),
  );
}

const without = (steps, isDropped) =>
  steps.map((step) => step.filter((place) => !isDropped(log[place].fact))).filter((step) => step.length);

// A changed answer keeps its place. What was said about a record or an item is dropped when that is gone.
function give(answers) {
  if (isWaiting) return;
  const isOrphan = (other) => answers.some(({ fact, value }) =>
    other.startsWith(`${fact}.`) && (!value || parseInt(other.slice(fact.length + 1)) >= value.length));
  const fresh = new Map(logged(answers).map((place) => [log[place].fact, place]));
  const steps = without(state.steps, isOrphan).map((step) => step.map((place) => fresh.get(log[place].fact) ?? place));
  const added = [...fresh.values()].filter((place) => !steps.flat().includes(place));
  moveTo({ ...state, steps: added.length ? [...steps, added] : steps });
}

// The server then asks the same question again, and the log has the answer to show with it.
function backButton() {
  if (!state.steps.length && !takes("scenario")) return null;
  const earlier = state.steps.length ? { ...state, steps: state.steps.slice(0, -1) } : START;
  return button(say("Back"), "link", () => moveTo(earlier));
}

function askForScenario() {
  const before = log.findLast((entry) => "scenario" in entry);
  const scenario = withProperties(element("textarea"), { maxLength: settings.mostCharacters, value: before?.scenario ?? "" });
  const question = settings.asksQuestion && withProperties(element("input", "long"), { id: "question", value: before?.question ?? "" });
  const label = withProperties(element("label", "", say("What do you want to know?")), { htmlFor: "question" });
  const note = element("p", "muted", say("A language model reads what you write, which can take a minute."));
  const skip = takes("facts") && button(say("Answer questions instead"), "", () => moveTo({ steps: [], prose: {} }));
  showForm(questionBox(say("Describe your situation"), [scenario, question && [label, question], note]), skip, () => {
    const [place] = logged([{ scenario: scenario.value.trim(), ...(question && { question: question.value }) }]);
    moveTo({ steps: [], prose: { place } });
  });
}

function askForToken(retry) {
  const token = withProperties(element("input"), { type: "password", autocomplete: "one-time-code" });
  const wasWrong = sessionStorage.token;
  showForm(questionBox(say("What is the access token?"), [token]), [], () => {
    keepToken(token.value);
    retry();
  });
  if (wasWrong) showFault(say("That is not the token. Ask whoever runs this server for it."));
}

// The answers come first and together, so that they fit on a phone's first screen. The reasons follow.
function showDecision({ verdicts, ending }) {
  const sections = ending.sections.map(({ kind, heading, verdicts: places }) =>
    element("section", `card outcomes ${kind}`,
      heading && element("h2", "", heading),
      places.map((place) => verdictRow(verdicts[place], ending.changes.filter((change) => change.verdict === place))),
      kind === "needed" && ending.needed.length && stillNeeded(ending.needed),
    ),
  );
  const inOrder = ending.sections.flatMap((section) => section.verdicts.map((place) => verdicts[place]));
  const date = element("p", "muted", ending.dated);
  const decision = element("div", verdicts.length > 3 ? "many" : "", date, sections, allReasons(inOrder));
  withProperties(decision, { id: "decision", tabIndex: -1, role: "group", ariaLabel: say("The decision") });
  $("title").textContent = say("The decision");
  $("progress").textContent = "";
  const keep = [button(say("Print"), "", () => print()), button(say("Save"), "", () => save(ending.decided_on))];
  showStep(decision, element("div", "actions", keep, backButton()));
}

function verdictRow(verdict, changes) {
  return element("div", "verdict",
    element("h3", "", questionInWords(verdict)),
    element("p", verdict.answer.length > 20 ? "answer long" : "answer", verdict.answer),
    changes.map((change) => element("p", "change", change.sentence)),
  );
}

function stillNeeded(needed) {
  const isSkipped = ({ fact }) => inForce(state).some((answer) => answer.fact === fact);
  const row = (asked) => element("li", "", element("span", "", questionInWords(asked)),
    isSkipped(asked) && button(say("Answer now"), "link", () => moveTo(state, { isNew: false, reopened: asked.fact })));
  return element("div", "still", element("p", "muted", say("To decide, we need to know:")), element("ul", "", needed.map(row)));
}

function allReasons(verdicts) {
  const shown = new Set(), isFew = verdicts.length <= 3;
  const parts = verdicts.map((verdict) => {
    const fresh = verdict.reasons.filter((reason) => !(isFew && shown.has(JSON.stringify(reason))));
    for (const reason of fresh) shown.add(JSON.stringify(reason));
    const summary = element("summary", "", verdict.about && `${verdict.about}: `, verdict.question);
    const details = element("details", "", summary, element("ul", "reasons", fresh.map(reasonInWords)));
    return fresh.length && withProperties(details, { open: isFew });
  });
  return shown.size && element("section", "why", element("h2", "", say("Why")), parts);
}

const reasonInWords = ({ rule, found, notes }) =>
  element("li", "",
    rule && element("q", "", rule),
    found.map((finding) => element("p", "found", finding)),
    notes.map((note) => element("p", "muted", note)),
  );

function openAllReasons(page) {
  for (const details of page.querySelectorAll("details")) details.open = true;
}

// The copy is the page as it stands, with nothing in it that needs the server.
function save(date) {
  const copy = document.documentElement.cloneNode(true);
  for (const part of copy.querySelectorAll("script, noscript, button, select")) part.remove();
  openAllReasons(copy);
  const href = URL.createObjectURL(new Blob([`<!doctype html>${copy.outerHTML}`], { type: "text/html" }));
  withProperties(element("a"), { href, download: `decision-${date}.html` }).click();
}

function showSurroundings({ outcomes = {}, title, answers, unread, policy }) {
  const values = Object.values(outcomes), settled = values.filter((value) => value !== null).length;
  document.title = $("title").textContent = title || say("Your case");
  $("progress").textContent = values.length > 3 && settled ? say("Decided so far: {0} of {1}", settled, values.length) : "";
  $("unread").replaceChildren(...(unread ?? []).map((sentence) => element("li", "", sentence)));
  $("version").textContent = policy ? say("Case {0}, policy version {1}", id, policy.slice(0, 12)) : "";
  $("answers").hidden = !state.steps.length;
  $("answers-title").textContent = say("Your answers");
  $("restart").textContent = say("Start again");
  $("given").replaceChildren(...inForce(state).filter(({ fact }) => answers[fact]).map((answer) => answerRow(answer, answers[answer.fact])));
}

function answerRow({ fact, quotation }, asked) {
  const change = button(say("Change"), "link", () => moveTo(state, { isNew: false, reopened: fact }));
  change.ariaLabel = `${say("Change")}: ${asked.about} ${asked.question}`;
  return element("div", "",
    element("dt", "", questionInWords(asked)),
    element("dd", "said", asked.said, quotation && element("small", "", element("q", "", quotation))),
    element("dd", "", change),
  );
}

function restart() {
  startCase();
  clearPage();
  isWaiting = false;
  moveTo(START);
}

function speak(chosen) {
  language = chosen;
  withProperties(document.documentElement, { lang: language.code, dir: language.direction });
  withProperties($("language"), { value: language.code, ariaLabel: say("Language") });
}

$("language").append(...settings.languages.map(({ code, name }) => withProperties(element("option", "", name), { value: code })));
$("language").hidden = settings.languages.length < 2;
$("language").onchange = () => {
  speak(languageNamed((sessionStorage.language = $("language").value)));
  resume();
};
$("restart").onclick = restart;
onbeforeprint = () => openAllReasons(document);
onpopstate = resume;
onpageshow = (event) => event.persisted && resume();
speak(languageNamed(sessionStorage.language) ?? language);
resume();
