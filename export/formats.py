"""The formats that hold only prompts, and describe the steps around them in words.

`described` gives the content of `messages.json`, and each other format is written from that.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ..models.calls import ModelCall
from ..models.endpoints import Endpoint
from ..models.wire import Wire
from ..programs import Program
from ..programs.saving import describe_model, our_class
from ..programs.stage import Stage
from ..programs.translation import MOST_REPLY_TOKENS, REPLY_TOKENS_PER_BYTE, SPARE_REPLY_TOKENS
from ..signatures.prompt import build_messages
from ..support import InputError
from ..translator.reading import form_for
from ..translator.writing import parsed_policy

Json = dict[str, Any]
# The text of each file, by its name.
Files = dict[str, str]

SLOT = "{input}"
_SAMPLING = ("temperature", "top_p", "seed", "stop")
_POLICY_TOKENS = 16384
_ANSWERS = {
    "label": "one of the task's `labels`",
    "span": "`yes`, `no`, `unanswerable`, or phrases from the rules with ` | ` between them",
    "number": "a number, in the task's `unit` if it has one",
    "date": "a date",
}
# None of these sentences quotes the user or a model, so they are safe in any page.
_TEXT = "the sentences, one to a line, under whichever apply of `Rules:`, `Facts:`, `History:`, `Question:`"
_NUMBERED = f"{_TEXT}, and numbered `1. `, `2. ` throughout"
_FROM_NUMBERED_CODE = (
    "Call `answer` on every heading and sentence as a `# ` comment, with under each sentence the code that a "
    "reply gave for its number, unless that is `pass`."
)
_CHAINS = {
    "text": [f"Call `answer` on {_TEXT}."],
    "rewrite": [f"Call `translate` on {_TEXT}.", "Call `answer` on the code in the reply."],
    "aligned": [f"Call `translate` on {_NUMBERED}.", _FROM_NUMBERED_CODE],
    "by document": [
        "Call `translate_document` once on each of the document's sections: `Rules:` and numbered sentences.",
        "Call `translate` on the lines `Inputs:` and `Outcomes:`, which list the variables of the document's "
        f"code, and then on the rest of the problem: {_NUMBERED}.",
        _FROM_NUMBERED_CODE,
    ],
    "policy": [
        "Take the document's `.policy` file, or else call `translate` once, as its demonstration shows.",
        "Call `extract` on the policy's form, which its `.form.json` file holds, and the scenario.",
        "Evaluate the policy, as the python export and `code-prompting serve` do, on the facts whose "
        "quotations the scenario holds. If it gives an outcome, or facts are missing, that is the answer.",
        "Otherwise call `answer` on the policy, the case's sentences as `# ` comments, and its facts.",
    ],
}
_READING = (
    "The reply should end with a line that holds `Answer:` and {}. What comes before is the reasoning. The "
    "program also reads answers given in prose or code (`read_answer`). A reply that states none has no "
    "answer, which is not the same as unknown, and is not asked for again."
)
_CHECK = (
    "Hold the answer against the logic of the code, which may change it (`check_answer`). The task's `truth` "
    "names the labels for true, false and unknown."
)

NOTES = {
    "messages": [f"Put a stage's input in place of {SLOT} in its last message. All other text is literal."],
    "langchain": ["Each prompt's `metadata` holds its `model` and `settings`. Pass them to your chat model."],
    "promptfoo": [
        'Give a stage\'s input as the variable `input`. As `{"text": ...}` it is sent exactly. In a plain '
        "string, promptfoo drops a final line break, expands its variables and follows `file://`.",
        "The files name no address: set OPENAI_BASE_URL and OPENAI_API_KEY, or edit `providers`.",
    ],
    "prompty": [
        "Give a stage's input as `turn`, a list of one user message, and it is sent exactly. Text given as "
        "`input` goes through Prompty's parser, which refuses a line such as `# User:` and tidies line ends.",
        "The files name no address: set OPENAI_BASE_URL and OPENAI_API_KEY, or add a `connection`.",
    ],
}
_LANGCHAIN_USAGE = """from langchain_core.load import loads

prompt = loads(open("answer.langchain.json", encoding="utf-8").read(), allowed_objects="core")
messages = prompt.format_messages(input="...")"""
_PROMPTFOO_USAGE = """echo '[{"vars": {"input": {"text": "..."}}}]' > tests.json
promptfoo eval --config answer.promptfooconfig.json --tests tests.json"""
_PROMPTY_USAGE = """import prompty

agent = prompty.load("answer.prompty")
messages = prompty.prepare(agent, {"turn": [{"role": "user", "content": "..."}]})"""

_LANGCHAIN_TYPES = {"system": "SystemMessage", "user": "HumanMessage", "assistant": "AIMessage"}
# Nunjucks acts on the first four, and promptfoo puts a file's content in place of a string that names one.
# A raw block would not do, because the text itself could end it.
_PROMPTFOO_SPECIAL = re.compile(r"\{(?=[{%#])|#(?=\})|\Af(?=ile://)")
_PROMPTY_OPTIONS = {"temperature": "temperature", "top_p": "topP", "seed": "seed", "stop": "stopSequences"}
_PROMPTY_OPTIONS |= {"max_completion_tokens": "maxOutputTokens"}
# Prompty cannot escape a line such as `# User:`, which starts a new message even in a raw block. Only inputs
# of the kind `thread` pass its parser untouched, so the fixed messages are the default of one.
_PROMPTY_FILE = """---
name: %(stage)s
model:
  id: %(model)s
  provider: openai
  apiType: chat
  options: %(options)s
inputs:
  - name: demonstrations
    kind: thread
    default: ${file:%(stage)s.demonstrations.json}
  - name: turn
    kind: thread
    description: The stage's input as one message from the user, which is sent exactly.
  - name: input
    kind: string
    description: In place of turn, the stage's input as text, if no line of it looks like a role.
template: {format: {kind: jinja2}, parser: {kind: prompty}}
---
system:
{{demonstrations}}

user:
{%% if input is defined %%}{{input}}{%% else %%}{{turn}}{%% endif %%}
"""


def described(program: Program) -> Json:
    """All that the formats which hold only prompts are made from."""
    kind, task = our_class(program).name, program.task
    about = {name: getattr(task, name) for name in ("labels", "truth", "dialect", "answers")}
    reading = _READING.format(_ANSWERS[task.answers])
    return {
        "version": 1,
        "program": kind,
        "task": about | ({"unit": task.unit} if task.unit else {}),
        "options": program.options,
        "notes": [*_left_to_caller(program, kind), *model_notes(program)],
        "chain": list(_chain(program, kind)),
        "reading": [reading, _CHECK] if kind == "checked" else [reading],
        "stages": [_described_stage(name, stage) for name, stage in program.stages().items()],
    }


def sampling_of(name: str, stage: Stage) -> Json:
    if others := sorted(stage.config.keys() - {*_SAMPLING, "max_tokens"}):
        raise InputError(f"An export cannot hold {', '.join(others)}. Remove it from {name}.config.")
    # A language model's own arguments can hold a key, so only those that we name are taken.
    given = getattr(stage.model(), "kwargs", {}) | stage.config
    return {"temperature": 0.0} | {key: given[key] for key in _SAMPLING if given.get(key) is not None}


def _described_stage(name: str, stage: Stage) -> Json:
    turns, cap = stage.turns(), stage.config.get("max_tokens", 0)
    if not stage.places.has_answer:
        cap = max(cap, _POLICY_TOKENS if "policy" in stage.signature.output_fields else MOST_REPLY_TOKENS)
    # Demonstrations that share a document are written for a problem about that one.
    like = turns[0][0] if stage.shared_rules() else ""
    *fixed, _ = build_messages(stage.system(), turns, like, document_once=True)
    messages = [*fixed, {"role": "user", "content": SLOT}]
    model = describe_model(stage)
    endpoint = Endpoint(model["name"], model["base_url"]) if model else Endpoint("vllm/any")
    body = Wire(endpoint).request(ModelCall(messages, cap, sampling_of(name, stage))).body
    # Hints for OpenAI's prompt cache change the bill, and not the reply.
    settings = {key: body[key] for key in body if not key.startswith(("model", "messages", "prompt_cache"))}
    return {"name": name, "model": model and endpoint.name, "settings": settings, "messages": messages}


def _chain(program: Program, kind: str) -> Iterator[str]:
    """From a problem to the input of `answer`."""
    style = program.options.get("style")
    shape = "by document" if program.options.get("by_document") else style or kind
    yield from _CHAINS.get(shape, _CHAINS["text"])
    if style:
        yield (
            f"The exported cap on a translation is the highest. The program's is {SPARE_REPLY_TOKENS} tokens "
            f"plus {REPLY_TOKENS_PER_BYTE[style]} for each UTF-8 byte of the input, or `max_tokens` if more."
        )
    if program.answer.shared_rules():
        yield (
            "The first demonstration of `answer` holds the document. For a problem about that one, write "
            "`The same as above.` in place of its rules, as a comment if the input is code."
        )


def _left_to_caller(program: Program, kind: str) -> Iterator[str]:
    yield "These files hold the prompts and their settings. Only the python export runs the steps too."
    if kind == "checked":
        yield "The check is one of those steps. Without it, this is the code program."
    stages = program.stages().values()
    if any(s.places.further_outputs or (len(s.places.inputs) > 1 and not s.adapter.sections) for s in stages):
        yield "A signature has further fields. Each is a last line, `Name: value`, of the input or the reply."
    if any((describe_model(stage) or {}).get("base_model") for stage in stages):
        yield "The model has no chat template. Only the python export sends it one plain transcript."


def model_notes(program: Program) -> Iterator[str]:
    models = list(map(describe_model, program.stages().values()))
    if not all(models):
        yield "The program names no model, so choose one."
    if any(model and model["name"].startswith("local/") for model in models):
        yield "A local/ model runs only inside code-prompting. Serve it yourself, as with llama-server."


def _markdown(whole: Json) -> Files:
    blocks = [f"# The {whole['program']} program", *_steps(whole)]
    for stage in whole["stages"]:
        blocks += [f"## Stage `{stage['name']}`", _json_block({"model": stage["model"], **stage["settings"]})]
        for message in stage["messages"][:-1]:
            blocks += [f"### {message['role'].capitalize()}", _fenced(message["content"], "text")]
        blocks += ["### User", "The stage's input."]
    return {"program.md": "\n\n".join(blocks) + "\n"}


def _langchain(whole: Json) -> Files:
    def made(path: str, **arguments: Any) -> Json:
        return {"lc": 1, "type": "constructor", "id": ["langchain", *path.split(".")], "kwargs": arguments}

    files = _guide(whole, "LangChain", _LANGCHAIN_USAGE, "python")
    takes_input = {"input_variables": ["input"]}
    slot = made("prompts.prompt.PromptTemplate", **takes_input, template=SLOT, template_format="f-string")
    for stage in whole["stages"]:
        # A message object is literal, whereas a template would take the braces in code for variables.
        fixed = ((_LANGCHAIN_TYPES[each["role"]], each["content"]) for each in stage["messages"][:-1])
        messages = [made(f"schema.messages.{kind}", content=text) for kind, text in fixed]
        messages.append(made("prompts.chat.HumanMessagePromptTemplate", prompt=slot))
        metadata = {"model": stage["model"], "settings": stage["settings"]}
        prompt = made("prompts.chat.ChatPromptTemplate", **takes_input, metadata=metadata, messages=messages)
        files[f"{stage['name']}.langchain.json"] = _json(prompt)
    return files


def _promptfoo(whole: Json) -> Files:
    files = _guide(whole, "promptfoo", _PROMPTFOO_USAGE, "sh")
    for stage in whole["stages"]:
        name, model = stage["name"], _untemplated(stage["model"])
        *fixed, last = stage["messages"]
        fixed = [m | {"content": _PROMPTFOO_SPECIAL.sub(r'{{ "\g<0>" }}', m["content"])} for m in fixed]
        files[f"{name}.prompt.json"] = _json([*fixed, last | {"content": "{{ input.text or input }}"}])
        # promptfoo would otherwise add settings of its own, and drop some of ours by the model's name.
        config = {"omitDefaults": True, "passthrough": stage["settings"]}
        provider = {"id": f"openai:chat:{model}", "config": config} if model else "echo"
        uses = {"prompts": [{"id": f"file://{name}.prompt.json", "label": name}], "providers": [provider]}
        files[f"{name}.promptfooconfig.json"] = _json({"description": f"The {name} stage", **uses})
    return files


def _prompty(whole: Json) -> Files:
    files = _guide(whole, "Prompty", _PROMPTY_USAGE, "python")
    for stage in whole["stages"]:
        name, settings = stage["name"], dict(stage["settings"])
        # Prompty guesses from a model's name whether it reasons, and then drops either the effort or the
        # sampling settings. It passes `extra_body` to the `openai` client untouched.
        if "reasoning_effort" in settings:
            guessed = [key for key in ("reasoning_effort", "temperature", "top_p") if key in settings]
            settings["extra_body"] = {key: settings.pop(key) for key in guessed}
        options = {
            theirs: settings.pop(ours) for ours, theirs in _PROMPTY_OPTIONS.items() if ours in settings
        }
        options |= {"additionalProperties": settings} if settings else {}
        model = _untemplated(stage["model"]) or "${env:OPENAI_MODEL:choose-a-model}"
        values = {"stage": name, "model": _in_front_matter(model), "options": _in_front_matter(options)}
        files[f"{name}.prompty"] = _PROMPTY_FILE % values
        files[f"{name}.demonstrations.json"] = _json(stage["messages"][:-1])
    return files


WRITERS: dict[str, Callable[[Json], Files]] = {
    "messages": lambda whole: {"messages.json": _json(whole)},
    "promptfoo": _promptfoo,
    "prompty": _prompty,
    "langchain": _langchain,
    "markdown": _markdown,
}


def policy_files(whole: Json) -> Files:
    """Each pinned policy, and the form with which its facts are extracted."""
    files: Files = {}
    for name, source in whole["options"].get("pinned", {}).items():
        # The name comes from a saved file, and must not lead out of the export's folder.
        stem = re.sub(r"[^\w-]", "_", name.removesuffix(".policy"))
        while f"{stem}.policy" in files:
            stem += "_"
        files[f"{stem}.policy"] = source
        files[f"{stem}.form.json"] = _json({"form": form_for(parsed_policy(source))})
    return files


def _guide(whole: Json, tool: str, usage: str, language: str) -> Files:
    """The page that goes with the files of a prompt tool."""
    blocks = [f"# The {whole['program']} program for {tool}", _fenced(usage, language), *_steps(whole)]
    return {f"README.{tool.lower()}.md": "\n\n".join(blocks) + "\n"}


def _steps(whole: Json) -> Iterator[str]:
    steps = enumerate([*whole["chain"], *whole["reading"]], 1)
    yield from ("## Left to you", "\n".join(f"- {note}" for note in whole["notes"]))
    yield from ("## Steps", "\n".join(f"{number}. {step}" for number, step in steps))
    yield from ("## Task", _json_block(whole["task"]))


def _json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _json_block(value: Any) -> str:
    return _fenced(_json(value).rstrip(), "json")


def _fenced(text: str, language: str) -> str:
    """A Markdown block that nothing in `text` can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _in_front_matter(value: Any) -> str:
    """Prompty ends its YAML at the first `---` or `+++`, even inside a string."""
    written = json.dumps(value, ensure_ascii=False)
    return re.sub(r"([-+])(?=\1\1)", lambda sign: f"\\x{ord(sign[0]):x}", written)


def _untemplated(model: str | None) -> str | None:
    """The model's name, for tools that would expand braces in it from the environment."""
    if model and "{" in model:
        raise InputError(f"This format would read the model's name {model!r} as a template. Choose another.")
    return model
