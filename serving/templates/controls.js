// A control for each type of question. Each has `nodes`, and `read`, which gives undefined for no answer.
// `read` throws a RangeError, with a message for the person, if the browser would not pass on what was typed.

const settings = embedded("settings");
const MOST_BUTTONS = 10;

// The server's own language comes first in the list, and is used if the person reads none of the others.
const languageNamed = (code) =>
  settings.languages.find((known) => known.code.toLowerCase() === code?.toLowerCase()) ??
  settings.languages.find((known) => known.code.split("-")[0] === code?.split("-")[0]);
let language = [new URLSearchParams(location.search).get("lang"), ...navigator.languages].map(languageNamed).find(Boolean);
language ??= settings.languages[0];

// One of our phrases in the person's language, with `values` in place of {0}, {1} and so on.
const say = (phrase, ...values) => (language.phrases[phrase] ?? phrase).replace(/{(\d)}/g, (_, place) => values[place]);

const withProperties = (node, properties) => Object.assign(node, properties);
const isCounted = (asked) => asked.items === "record" || asked.items === "list";

function button(label, className, onclick) {
  return withProperties(element("button", className, label), { type: onclick ? "button" : "submit", onclick });
}

// `before` is the answer to show as given. With `mayNotKnow`, "I don't know" is among the choices.
function controlFor(asked, before, mayNotKnow = false) {
  const value = before?.value, choices = choicesFor(asked);
  if (asked.type === "record") return oneOf([[{}, say("There is one")], [null, say("There is none")]], value);
  if (asked.type === "bool" || asked.type === "literal") {
    const none = asked.optional ? [[null, say("None")]] : [];
    return oneOf([...choices, ...none, ...(mayNotKnow ? [[undefined, say("I don't know")]] : [])], value);
  }
  const isTypedList = asked.type === "list" && !isCounted(asked) && !asked.options;
  const control = isCounted(asked) ? counter(asked, before)
    : isTypedList ? severalInputs(asked, value)
    : asked.type === "list" ? someOf(choices, value, asked.items === "str")
    : asked.options ? wordOrOther(choices, value)
    : oneInput(asked.type, value);
  if (asked.optional) return orNone(control, null, value === null);
  return isTypedList ? orNone(control, [], value?.length === 0) : control;
}

function choicesFor({ type, options, labels }) {
  return type === "bool" ? [[true, say("Yes")], [false, say("No")]] : options?.map((option, at) => [option, labels[at]]);
}

let groups = 0;

function choice(type, name, label, checked) {
  const input = withProperties(element("input"), { type, name, checked });
  return [input, element("label", "choice", input, element("span", "", label))];
}

function oneOf(choices, before) {
  const chosen = before === undefined ? -1 : choices.findIndex(([value]) => JSON.stringify(value) === JSON.stringify(before));
  if (choices.length > MOST_BUTTONS) {
    const labels = [say("Choose one"), ...choices.map(([, label]) => label)];
    const select = element("select", "", labels.map((label) => element("option", "", label)));
    select.selectedIndex = chosen + 1;
    return { nodes: [select], read: () => choices[select.selectedIndex - 1]?.[0] };
  }
  const group = `answer${groups++}`;
  const made = choices.map(([, label], at) => choice("radio", group, label, at === chosen));
  return { nodes: made.map(([, label]) => label), read: () => choices[made.findIndex(([input]) => input.checked)]?.[0] };
}

// The policy compares this text with fixed words. Other text may still be a true answer.
function wordOrOther(choices, before) {
  const OTHER = {}, isOther = typeof before === "string" && !choices.some(([word]) => word === before);
  const words = oneOf([...choices, [OTHER, say("Something else")]], isOther ? OTHER : before);
  const other = oneInput("str", isOther ? before : "");
  const all = element("div", "controls", words.nodes, other.nodes);
  all.onchange = () => (other.nodes[0].hidden = words.read() !== OTHER);
  all.onchange();
  return { nodes: [all], read: () => (words.read() === OTHER ? other : words).read() };
}

function someOf(choices, before, takesOthers) {
  const made = choices.map(([value, label]) => choice("checkbox", "answer", label, !!before?.includes(value)));
  const others = takesOthers && severalInputs({ items: "str" }, before?.filter((item) => !choices.some(([value]) => value === item)));
  return {
    nodes: [element("p", "muted", say("Choose all that apply, or none.")), made.map(([, label]) => label), others.nodes],
    read: () => [...choices.filter((_, at) => made[at][0].checked).map(([value]) => value), ...(others.read?.() ?? [])],
  };
}

// A number goes to the server as the text that was typed, since a browser's number box drops what it dislikes.
function oneInput(type, before) {
  const input = withProperties(element("input"), { type: type === "date" ? "date" : "text", value: before ?? "" });
  input.autocomplete = "off";
  const read = () => {
    if (!input.checkValidity()) throw new RangeError(say("Give the whole date, with four digits for the year."));
    return input.value.trim() || undefined;
  };
  if (type !== "date") return { nodes: [input], read };
  withProperties(input, { min: "1000-01-01", max: "9999-12-31" });
  const setToday = () => {
    const now = new Date();
    input.valueAsDate = new Date(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate()));
  };
  return { nodes: [element("div", "row", input, button(say("Today"), "link", setToday))], read };
}

// The items are then asked for one by one. An empty text is a fact that is not known yet.
function counter(asked, before) {
  const least = asked.min ?? 0, most = Math.min(asked.max ?? Infinity, settings.mostItems);
  const { nodes: [input], read } = oneInput("int", before?.value?.length);
  const count = () => (/^\d+$/.test(read()) && read() >= least && read() <= most ? Number(read()) : undefined);
  const boxes = [], names = element("div", "controls names");
  input.inputMode = "numeric";
  input.oninput = () => {
    while (boxes.length < count()) {
      const label = `${asked.noun} ${boxes.length + 1}`, value = before?.names?.[boxes.length] ?? "";
      boxes.push(withProperties(element("input"), { placeholder: label, ariaLabel: label, value, maxLength: 40, autocomplete: "off" }));
    }
    const note = element("p", "muted", say("Give them names if you like, to tell the questions apart."));
    names.replaceChildren(...(count() && asked.noun ? [note, ...boxes.slice(0, count())] : []));
  };
  input.oninput();
  return {
    nodes: [input, names],
    names: () => boxes.slice(0, count()).map((box) => box.value.trim()),
    read() {
      if (read() === undefined) return undefined;
      if (count() === undefined) throw new RangeError(say("Give a number from {0} to {1}.", least, most));
      return Array.from({ length: count() }, (_, at) => before?.value?.[at] ?? "");
    },
  };
}

function severalInputs(asked, before) {
  const inputs = Array.from({ length: Math.max(before?.length ?? 0, asked.min ?? 0, 1) }, (_, at) => oneInput(asked.items, before?.[at]));
  const more = button(say("Add another"), "link", () => {
    inputs.push(oneInput(asked.items));
    more.before(...inputs.at(-1).nodes);
    const added = [...more.parentNode.querySelectorAll("input:not([type=checkbox])")].at(-1);
    added.ariaLabel = asked.question ?? say("Something else");
    added.focus();
  });
  more.hidden = inputs.length >= (asked.max ?? Infinity);
  const filled = () => inputs.map((input) => input.read()).filter(Boolean);
  return { nodes: [inputs.map((input) => input.nodes), more], read: () => (filled().length ? filled() : undefined) };
}

function orNone(control, none, isNone) {
  const [box, label] = choice("checkbox", "none", say("None, or does not apply"), isNone);
  const others = element("fieldset", "controls", control.nodes);
  label.classList.add("plain");
  box.onchange = () => (others.disabled = box.checked);
  box.onchange();
  return { ...control, nodes: [others, label], read: () => (box.checked ? none : control.read()) };
}
