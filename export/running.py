"""Run a program's own `forward` with no DSPy. This module is copied into the exported file."""

import argparse
import json
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import dspy

from ..models import estimate_tokens
from ..models.calls import ModelCall
from ..models.client import Client
from ..models.endpoints import Endpoint, same_kind
from ..signatures.prompt import Fields, build_messages
from ..support import CodePromptingError, InputError
from ..tables.text import check_file, tidy_text
from ..tasks import Task

Values = dict[str, Any]

_REPLIES_REMEMBERED = 1024
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# The types that a further output can have. Each reader raises an error on text of another type.
OUTPUT_READERS: dict[str, Callable[[str], object]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": lambda text: _BOOLEANS[text.casefold()],
}


class ExportedProgram:
    """Call it with a problem. Keep one, and share it between threads: it remembers its latest replies,
    so a document is translated once.

    Args:
        model: `openai/NAME`, `azure/DEPLOYMENT`, `vllm/NAME` or `ollama/NAME`, in place of the saved model.
        base_url: The server's address. Giving it also allows the key in the environment to go there.
        translator_model: Likewise, for the model that writes the code.
        translator_base_url: Its address. The default is `base_url`, if the two share a server.
        timeout: Seconds to wait for a reply.
    """

    saved: ClassVar[Values]
    # The class of the program that was exported.
    steps: ClassVar[Any]

    def __init__(
        self,
        model: str | None = None,
        base_url: str | None = None,
        *,
        translator_model: str | None = None,
        translator_base_url: str | None = None,
        timeout: float = 600,
    ) -> None:
        self._chosen = model, base_url, translator_model, translator_base_url
        self._timeout = timeout
        self._connected = cache(self._connect)
        self.task = Task.from_description(self.saved["task"])
        stages = {name: ExportedStage(self, name) for name in self.saved["stages"]}
        # Its `__init__` would build DSPy's predictors, for which these stages stand in.
        self._program = object.__new__(self.steps)
        vars(self._program).update(stages, predictors=stages.values)
        self._program.task, self._program.options = self.task, self.saved["options"]

    def __call__(self, *, document: str = "", **inputs: Any) -> Values:
        """Takes a `question`, and any `document`, `scenario` and `history`. Gives the prediction's fields."""
        return dict(self._program.forward(document=document, **inputs))

    def complete(self, stage: str, messages: list[dict[str, str]], max_tokens: int) -> tuple[str, str]:
        """The reply and its finish reason. Override this to call the model through a client of your own."""
        call = ModelCall(messages, max_tokens, self.saved["stages"][stage]["sampling"])
        try:
            reply = self.client(stage).send(call)
        except dspy.ContextWindowExceededError as error:
            return error.message, "overflow"
        return reply.text, reply.finish

    def context_tokens(self, stage: str) -> int | None:
        """How many tokens a request and its reply may hold. If you override `complete`, override this too."""
        return self.client(stage).context_tokens()

    def client(self, stage: str) -> Client:
        main, own = (self.saved["stages"][name]["model"] or {} for name in ("answer", stage))
        name, base_url, *translator = self._chosen
        other, other_url = translator if self.saved["stages"][stage]["translates"] else (None, None)
        if not other and own == main:
            return self._connected("answer", name, other_url or base_url)
        # The main model's address, and so its key, serve only a model that is on the same server.
        names = (other or own.get("name", ""), name or main.get("name", ""))
        is_beside = same_kind(*map(_as_served, names)) and (other or own["base_url"] == main.get("base_url"))
        return self._connected(stage, other, other_url or (base_url if is_beside else None))

    def _connect(self, stage: str, name: str | None, base_url: str | None) -> Client:
        """An address that only the file gives is sent no key, because whoever wrote the file chose it."""
        saved = self.saved["stages"][stage]["model"] or {}
        model = saved if name in (None, saved.get("name")) else {"name": name, "listed": {}}
        if not model:
            raise InputError("This program names no model. Give one, such as --model openai/NAME.")
        if model["name"].startswith("local/") and not base_url:
            raise InputError(
                f"{model['name']} runs only inside code-prompting. Serve it, as with llama-server or vLLM, "
                "and give its address in --base-url, or name another model with --model."
            )
        served = {"name": _as_served(model["name"]), "base_url": base_url or model.get("base_url")}
        return Client(Endpoint(**model | served, trusted=bool(base_url)), self._timeout)


def _as_served(name: str) -> str:
    """This file reaches a local/ model through a server of the vllm/ kind."""
    return name.replace("local", "vllm", 1) if name.startswith("local/") else name


class ExportedStage:
    """Is called as a `Stage` is, and sends what that one would."""

    def __init__(self, program: ExportedProgram, name: str) -> None:
        self._program, self._name = program, name
        self._saved = self.signature = SimpleNamespace(**program.saved["stages"][name])
        wants_fresh_samples = self._saved.sampling["temperature"] and "seed" not in self._saved.sampling
        self._reply = self._send if wants_fresh_samples else lru_cache(_REPLIES_REMEMBERED)(self._send)

    def __call__(self, reply_tokens: int = 0, **inputs: Any) -> dspy.Prediction:
        fields, saved = Fields.of(self.signature), self._saved
        shown = fields.write_inputs(inputs, sections=saved.sections)
        reply, finish = self._reply(shown, max(reply_tokens, saved.max_tokens))
        asked, task = str(inputs.get(fields.main_input, "")), self._program.task
        return dspy.Prediction(fields.read_outputs(reply, finish, asked, task, self._convert))

    once = __call__

    def room(self) -> int | None:
        context, turns = self._program.context_tokens(self._name), self._saved.turns
        return context and context - estimate_tokens(self._saved.system, *chain(*turns))

    def longest_reply(self) -> int | None:
        if type(self._program).complete is not ExportedProgram.complete:
            return None  # The user's own client calls a model that we know nothing of.
        return self._program.client(self._name).endpoint.listed.get("max_output_tokens")

    def _send(self, shown: str, max_tokens: int) -> tuple[str, str]:
        saved = self._saved
        messages = build_messages(saved.system, saved.turns, shown, document_once=saved.document_once)
        return self._program.complete(self._name, messages, max_tokens)

    def _convert(self, name: str, text: str) -> object:
        return OUTPUT_READERS[self._saved.output_fields[name]](text)


def run_command(program: type[ExportedProgram]) -> None:
    """Exits with 1 if a call fails, 2 on bad input, and 3 if the reply holds no answer."""
    parser = argparse.ArgumentParser(description="Answer one question, and print the result as JSON.")
    needs_rules = not program.saved["options"].get("pinned")
    parser.add_argument("--document", type=Path, required=needs_rules, help="a file of rules, as UTF-8 text")
    parser.add_argument("--question", metavar="TEXT", required=True)
    parser.add_argument("--scenario", metavar="TEXT", default="", help="the facts of the case")
    parser.add_argument("--history", metavar="TEXT", action="append", help="'Q: ... A: ...'; repeatable")
    for role in ("", "translator-"):
        parser.add_argument(f"--{role}model", metavar="KIND/NAME", help="openai/, azure/, vllm/ or ollama/")
        parser.add_argument(f"--{role}base-url", metavar="URL", help="its address, which may get your key")
    flags = vars(parser.parse_args())
    path, question, scenario = flags.pop("document"), flags.pop("question"), flags.pop("scenario")
    history = "\n".join(flags.pop("history") or ())
    if not question.strip():
        parser.error("the question is empty")
    try:
        document = "" if path is None else _read_document(path.expanduser())
        result = program(**flags)(document=document, question=question, scenario=scenario, history=history)
    except CodePromptingError as error:
        parser.exit(2 if isinstance(error, InputError) else 1, f"Error: {error}\n")
    print(json.dumps(result, indent=2))
    sys.exit(3 if result["answer"] is None else 0)


def _read_document(path: Path) -> str:
    if path.suffix.lower() in (".html", ".htm", ".xhtml", ".pdf", ".docx"):
        raise InputError(f"This file cannot convert {path}. Save it as text or Markdown.")
    check_file(path)
    try:
        text = tidy_text(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Give a file of UTF-8 text.") from error
    if not text:
        raise InputError(f"{path} holds no text. Give a file with the rules in it.")
    return text
