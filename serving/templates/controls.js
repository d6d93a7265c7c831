// A control for each type of question. Each has `nodes`, and `read`, which gives undefined for no answer.

const settings = embedded("settings");
const MOST_BUTTONS = 10;
const INPUT_TYPES = { int: "number", float: "number", date: "date" };

const withProperties = (node, properties) => Object.assign(node, properties);
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const isCounted = (asked) => asked.items === "record" || asked.items === "list";

function button(label, className, onclick) {
  return withProperties(element("button", className, label), { type: onclick ? "button" : "submit", onclick });
}

function valueInWords(value, asked) {
  if (value === null) return asked.type === "record" ? "There is none" : "None";
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (Array.isArray(value)) {
    if (isCounted(asked)) return String(value.length);
    return value.map((item) => valueInWords(item, { ...asked, type: asked.items })).join(", ") || "None";
  }
  if (asked.type === "record") return "There is one";
  if (asked.type === "date") {
    return new Date(`${value}T00:00Z`).toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" });
  }
  return asked.type === "literal" ? capitalised(String(value).replaceAll("_", " ")) : String(value);
}

function controlFor(asked, before) {
  if (asked.type === "record") return oneOf([{}, null], asked, before);
  const options = asked.type === "bool" ? [true, false] : asked.type === "literal" && asked.options;
  if (options) return oneOf(asked.optional ? [...options, null] : options, asked, before);
  const list = isCounted(asked) ? counter : asked.options ? someOf : severalInputs;
  const control = asked.type === "list" ? list(asked, before) : oneInput(asked.type, before);
  if (asked.optional) return orNone(control, null, before === null);
  return list === severalInputs && asked.type === "list" ? orNone(control, [], before?.length === 0) : control;
}

function choice(type, label, checked) {
  const input = withProperties(element("input"), { type, name: "answer", checked });
  return [input, element("label", "choice", input, element("span", "", label))];
}

function oneOf(values, asked, before) {
  const chosen = values.findIndex((value) => JSON.stringify(value) === JSON.stringify(before));
  if (values.length > MOST_BUTTONS) {
    const labels = ["Choose one", ...values.map((value) => valueInWords(value, asked))];
    const select = labelled(element("select", "", labels.map((label) => element("option", "", label))));
    select.selectedIndex = chosen + 1;
    return { nodes: [select], read: () => values[select.selectedIndex - 1] };
  }
  const choices = values.map((value, at) => choice("radio", valueInWords(value, asked), at === chosen));
  return { nodes: choices.map(([, label]) => label), read: () => values[choices.findIndex(([input]) => input.checked)] };
}

function someOf(asked, before) {
  const inWords = (option) => valueInWords(option, { type: "literal" });
  const choices = asked.options.map((option) => choice("checkbox", inWords(option), !!before?.includes(option)));
  return {
    nodes: [element("p", "muted", "Choose all that apply, or none."), choices.map(([, label]) => label)],
    read: () => asked.options.filter((_, at) => choices[at][0].checked),
  };
}

function labelled(control) {
  control.setAttribute("aria-labelledby", "asked");
  control.setAttribute("aria-describedby", "fault");
  return control;
}

// The text goes to the server as it was typed, so that no digit of a number is rounded on the way.
function oneInput(type, before) {
  const input = withProperties(labelled(element("input")), { type: INPUT_TYPES[type] ?? "text", value: before ?? "" });
  const read = () => input.value.trim() || undefined;
  if (type === "float") input.step = "any";
  if (type !== "date") return { nodes: [input], read };
  input.max = "9999-12-31";
  const setToday = () => {
    const now = new Date();
    input.valueAsDate = new Date(Date.UTC(now.getFullYear(), now.getMonth(), now.getDate()));
  };
  return { nodes: [element("div", "row", input, button("Today", "link", setToday))], read };
}

// The items are then asked for one by one. An empty text is a fact that is not known yet.
function counter(asked, before) {
  const { nodes, read } = oneInput("int", before?.length);
  withProperties(nodes[0], { min: 0, max: settings.mostItems });
  const items = () => (before?.length === Number(read()) ? before : Array(Number(read())).fill(""));
  return {
    nodes: [element("p", "muted", "Say how many."), nodes],
    read: () => (read() && nodes[0].checkValidity() ? items() : undefined),
  };
}

function severalInputs(asked, before) {
  const inputs = (before?.length ? before : [""]).map((value) => oneInput(asked.items, value));
  const more = button("Add another", "link", () => {
    inputs.push(oneInput(asked.items));
    more.before(...inputs.at(-1).nodes);
    [...more.parentNode.querySelectorAll("input:not([type=checkbox])")].at(-1).focus();
  });
  const filled = () => inputs.map((input) => input.read()).filter(Boolean);
  return { nodes: [inputs.map((input) => input.nodes), more], read: () => (filled().length ? filled() : undefined) };
}

function orNone(control, none, isNone) {
  const [box, label] = choice("checkbox", "None, or does not apply", isNone);
  const others = element("fieldset", "controls", control.nodes);
  label.classList.add("plain");
  box.onchange = () => (others.disabled = box.checked);
  box.onchange();
  return { nodes: [others, label], read: () => (box.checked ? none : control.read()) };
}
