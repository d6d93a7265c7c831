// The interview. The server keeps nothing, so every answer so far is sent at each step.
//
// A state is { answers, prose }. An answer is { asked, value, quotation }, with no value for "I don't know".
// States go into the browser's history, so that Back and Reload work and no fact is in the address.

const takes = (key) => settings.takes.includes(key);
const START = { answers: [], prose: takes("scenario") ? null : {} };
let state = history.state ?? START;
let isWaiting = false;

// A link may carry the token after its #. It is taken out of the address at once.
if (readAddress().has("token")) {
  sessionStorage.token = readAddress().get("token");
  history.replaceState(history.state, "", location.pathname);
}

function requestFor({ answers, prose }) {
  if (!takes("facts")) return { ...prose, explain: true };
  const facts = Object.create(null), skipped = [];
  for (const { asked, value } of answers) {
    const steps = asked.fact.split("."), last = steps.pop();
    if (value === undefined) skipped.push(asked.fact);
    else steps.reduce((within, step) => (within[step] = recordAt(within, step)), facts)[last] = structuredClone(value);
  }
  return { facts, skipped, explain: true, ...prose };
}

const recordAt = (within, step) => (Object.hasOwn(within, step) && within[step]) || {};

async function post(body) {
  const headers = { "Content-Type": "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  try {
    const response = await fetch("decide", { method: "POST", headers, body: JSON.stringify(body) });
    return { status: response.status, ...(await response.json()) };
  } catch {
    return { error: "The server did not answer. Your answers are kept: try again." };
  }
}

// Moves to a state if the server accepts it. `reopened` is an answer to ask for again.
async function moveTo(next, { isNew = true, reopened } = {}) {
  if (isWaiting) return;
  isWaiting = true;
  $("step").ariaBusy = "true";
  const reply = next.prose || takes("facts") ? await post(requestFor(next)) : { verdicts: [] };
  isWaiting = false;
  $("step").ariaBusy = "false";
  if (reply.status === 401) return askForToken(() => moveTo(next, { isNew, reopened }));
  // Answers from before a reload may not suit a policy that has changed since.
  if (reply.status === 422 && next !== START && !$("step").firstChild) return moveTo(START);
  if (reply.error) return showFault(reply.error.replace(`${reply.field}: `, ""));
  // The facts that a model read become answers, so that it is called once and each can be changed.
  state = reply.read ? { answers: reply.read, prose: {} } : next;
  if (isNew) history.pushState(state, "");
  showSurroundings(reply);
  if (!state.prose) askForScenario();
  else if (reopened ?? reply.missing[0]) askFor(reopened ?? { asked: reply.missing[0] });
  else showDecision(reply.verdicts);
}

function showFault(message) {
  $("fault").textContent = message;
  $("step").querySelector("input:enabled, select, textarea")?.focus();
}

function showStep(...nodes) {
  const fault = withProperties($("fault"), { textContent: "" });
  $("step").replaceChildren(...nodes);
  $("step").querySelector(".actions").before(fault);
  const wanted = ["input:checked", "input:enabled, select, textarea", "[tabindex]"];
  wanted.map((selector) => $("step").querySelector(selector)).find(Boolean).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showForm(legend, controls, buttons, onsubmit) {
  const heading = withProperties(element("legend", "", legend), { id: "asked" });
  const fields = element("fieldset", "", heading, element("div", "controls", controls));
  const form = element("form", "card", fields, element("div", "actions", button("Continue", "primary"), buttons));
  form.noValidate = true;
  form.onsubmit = (event) => {
    event.preventDefault();
    onsubmit();
  };
  showStep(form);
}

const questionInWords = (asked) => [asked.about && element("small", "", capitalised(asked.about)), asked.question];

function askFor({ asked, value: before }) {
  const control = controlFor(asked, before);
  const isChange = state.answers.some((answer) => answer.asked.fact === asked.fact);
  const answerWith = (value) => moveTo({ ...state, answers: withAnswer(asked, value) });
  const leave = isChange ? button("Cancel", "link", () => moveTo(state, { isNew: false })) : backButton();
  showForm(questionInWords(asked), control.nodes, [button("I don't know", "", () => answerWith()), leave], () => {
    const value = control.read();
    if (value !== undefined) answerWith(value);
    else showFault(`Give ${isCounted(asked) ? `a number from 0 to ${settings.mostItems}` : "an answer"}, or choose “I don't know”.`);
  });
}

// What was said about a record or an item is dropped when that is no longer there.
function withAnswer(asked, value) {
  const isOrphan = ({ asked: { fact } }) =>
    fact.startsWith(`${asked.fact}.`) && (!value || parseInt(fact.slice(asked.fact.length + 1)) >= value.length);
  const answers = state.answers.filter((answer) => !isOrphan(answer));
  const place = answers.findIndex((answer) => answer.asked.fact === asked.fact);
  answers[place < 0 ? answers.length : place] = { asked, value };
  return answers;
}

function backButton() {
  const { answers } = state;
  if (answers.length) {
    return button("Back", "link", () => moveTo({ ...state, answers: answers.slice(0, -1) }, { reopened: answers.at(-1) }));
  }
  return takes("scenario") && button("Back", "link", () => moveTo(START));
}

function askForScenario() {
  const scenario = withProperties(labelled(element("textarea")), { maxLength: settings.mostCharacters });
  const question = settings.asksQuestion && withProperties(element("input", "long"), { id: "question" });
  const label = withProperties(element("label", "", "What do you want to know?"), { htmlFor: "question" });
  const note = element("p", "muted", "A language model reads what you write, which can take a minute.");
  const skip = takes("facts") && button("Answer questions instead", "", () => moveTo({ answers: [], prose: {} }));
  showForm("Describe your situation", [scenario, question && [label, question], note], skip, () => {
    const prose = { scenario: scenario.value.trim(), ...(question && { question: question.value }) };
    moveTo({ answers: [], prose });
  });
}

function askForToken(retry) {
  const token = withProperties(labelled(element("input")), { type: "password", autocomplete: "one-time-code" });
  const wasWrong = sessionStorage.token;
  showForm("What is the access token?", [token], [], () => {
    sessionStorage.token = token.value.trim().replace(/[^ -~]/g, "?");
    retry();
  });
  if (wasWrong) showFault("That is not the token. Ask whoever runs this server for it.");
}

function showDecision(verdicts) {
  const shown = new Set();
  const cards = verdicts.map(({ question, status, answer, reasons }) => {
    const fresh = reasons.filter((reason) => !shown.has(JSON.stringify(reason)));
    for (const reason of fresh) shown.add(JSON.stringify(reason));
    const kind = status !== "decided" ? "open" : answer === "No" ? "refused" : "";
    return element("div", `card verdict ${kind}`,
      element("h2", "", question),
      element("p", answer.length > 30 ? "answer long" : "answer", answer),
      status === "missing" && element("p", "muted", "Find out what you did not know, and change that answer below."),
      reasons.length && element("h3", "", fresh.length ? "Why" : "For the reasons above"),
      element("ul", "reasons", fresh.map(reasonInWords)),
    );
  });
  const decision = withProperties(element("div", "", cards), { id: "decision", tabIndex: -1, role: "group", ariaLabel: "Decision" });
  $("title").textContent = "The decision";
  $("settled").hidden = true;
  showStep(decision, element("div", "actions", backButton()));
}

const reasonInWords = ({ rule, found, notes }) =>
  element("li", "",
    rule && element("q", "", rule),
    found.map((finding) => element("p", "found", finding)),
    notes.map((note) => element("p", "muted", note)),
  );

function showSurroundings({ verdicts, policy }) {
  const settled = verdicts.filter((verdict) => verdict.status === "decided");
  const current = verdicts.find((verdict) => verdict.status === "missing") ?? verdicts[0];
  document.title = verdicts[0]?.question ?? "Your case";
  $("title").textContent = current?.question ?? "Your case";
  $("settled").replaceChildren(...settled.flatMap(({ question, answer }) => [`${question} `, element("b", "", answer), " "]));
  $("settled").hidden = !settled.length;
  $("version").textContent = policy ? `Policy version ${policy.slice(0, 12)}` : "";
  $("answers").hidden = !state.answers.length;
  $("given").replaceChildren(...state.answers.map(answerRow));
}

function answerRow(answer) {
  const { asked, value, quotation } = answer;
  const change = button("Change", "link", () => moveTo(state, { isNew: false, reopened: answer }));
  change.ariaLabel = `Change: ${asked.about} ${asked.question}`;
  const said = value === undefined ? "I don't know" : valueInWords(value, asked);
  return element("div", "",
    element("dt", "", questionInWords(asked)),
    element("dd", "said", said, quotation && element("small", "", element("q", "", quotation))),
    element("dd", "", change),
  );
}

$("restart").onclick = () => moveTo(START);
onpopstate = () => moveTo(history.state ?? START, { isNew: false });
moveTo(state, { isNew: false });
