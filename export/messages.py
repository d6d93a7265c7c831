"""A program as `messages.json` holds it: its prompts, and the steps around them in words."""

from collections.abc import Iterator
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

Json = dict[str, Any]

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


def described(program: Program) -> Json:
    """All that the formats which hold only prompts are made from."""
    kind, task = our_class(program).name, program.task
    about = {name: getattr(task, name) for name in ("labels", "truth", "dialect", "answers")}
    return {
        "version": 1,
        "program": kind,
        "task": about | ({"unit": task.unit} if task.unit else {}),
        "options": program.options,
        "notes": [*_left_to_caller(program, kind), *model_notes(program)],
        "chain": list(_chain(program, kind)),
        "reading": [_READING.format(_ANSWERS[task.answers]), *[_CHECK] * (kind == "checked")],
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
