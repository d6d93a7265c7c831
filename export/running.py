"""Run a program's own `forward` with no DSPy. This module is copied into the exported file."""

import argparse
import json
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import dspy

from ..models import estimate_tokens
from ..models.calls import ModelCall
from ..models.client import Client
from ..models.endpoints import Endpoint, same_kind
from ..signatures.prompt import Fields, build_messages, with_document_once
from ..support import CodePromptingError, InputError
from ..tables.text import tidy_text
from ..tasks import Task

# Inputs or outputs, by name.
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
        self._answerer = (model, base_url)
        self._translator = (translator_model, translator_base_url)
        self._timeout = timeout
        self.model_of = cache(self._connect)
        stages = {name: _Stage(self, saved) for name, saved in self.saved["stages"].items()}
        self.task = Task.from_description(self.saved["task"])
        # Its `__init__` would build DSPy's predictors, for which these stages stand in.
        self._program = object.__new__(self.steps)
        vars(self._program).update(
            stages, task=self.task, options=self.saved["options"], predictors=stages.values
        )

    def __call__(self, *, document: str = "", **inputs: Any) -> Values:
        """Takes a `question`, and any `document`, `scenario` and `history`. Gives the prediction's fields."""
        return dict(self._program.forward(document=document, **inputs))

    def complete(
        self, stage: str, messages: list[dict[str, str]], max_tokens: int, **options: Any
    ) -> tuple[str, str]:
        """The reply and its finish reason. Override this to call the model through a client of your own."""
        sampling = self.saved["stages"][stage]["sampling"]
        return self.model_of(stage).complete(ModelCall(messages, max_tokens, sampling, **options))

    def context_tokens(self, stage: str) -> int | None:
        """How many tokens a request and its reply may hold. If you override `complete`, override this too."""
        return self.model_of(stage).context_tokens()

    def _connect(self, stage: str) -> "_Model":
        main, own = (self.saved["stages"][name]["model"] for name in ("answer", stage))
        name, base_url = self._answerer
        other, other_url = self._translator if self.saved["stages"][stage]["translates"] else (None, None)
        if stage == "answer":
            return _Model(main, name, base_url, self._timeout)
        if not other and own == main:
            # A stage with no model of its own follows the main one.
            if other_url:
                return _Model(main, name, other_url, self._timeout)
            return self.model_of("answer")
        names = (other or (own["name"] if own else ""), name or (main["name"] if main else ""))
        # This file reaches a local/ model through a server of the vllm/ kind.
        shares_server = same_kind(*(each.replace("local/", "vllm/", 1) for each in names)) and (
            other or (main and own and own["base_url"] == main["base_url"])
        )
        return _Model(own, other, other_url or (base_url if shares_server else None), self._timeout)


class _Stage:
    """Is called as a `Stage` is, and sends what that one would."""

    def __init__(self, program: ExportedProgram, saved: Values) -> None:
        self._program, self._saved = program, saved
        self.signature = SimpleNamespace(input_fields=saved["inputs"], output_fields=saved["outputs"])
        self._fields = Fields.of(self.signature)
        wants_fresh_samples = saved["sampling"]["temperature"] and "seed" not in saved["sampling"]
        self._reply = self._send if wants_fresh_samples else lru_cache(_REPLIES_REMEMBERED)(self._send)

    def __call__(self, config: Values | None = None, **inputs: Any) -> dspy.Prediction:
        shown = self._fields.write_inputs(inputs, sections=self._saved["sections"])
        reply, finish = self._reply(
            shown, json.dumps({"max_tokens": self._saved["max_tokens"], **(config or {})})
        )
        asked = str(inputs.get(self._fields.main_input, ""))
        return dspy.Prediction(
            self._fields.read_outputs(reply, finish, asked, self._program.task, self._convert)
        )

    once = __call__

    def room(self) -> int | None:
        context = self._program.context_tokens(self._saved["name"])
        turns = (text for demo in self._saved["demonstrations"] for text in demo.values())
        return context and context - estimate_tokens(self._saved["instruction"], *turns)

    def longest_reply(self) -> int | None:
        name = self._saved["name"]
        has_own_client = type(self._program).complete is not ExportedProgram.complete
        return None if has_own_client else self._program.model_of(name).max_output_tokens

    def _send(self, shown: str, config: str) -> tuple[str, str]:
        """The `config` is JSON, so that it can be part of a key among the remembered replies."""
        demos, problem = self._saved["demonstrations"], {"shown": shown}
        if self._saved["sends_document_once"]:
            demos, problem = with_document_once(demos, problem, "shown")
        turns = ((demo["shown"], demo["replied"]) for demo in demos)
        messages = build_messages(self._saved["instruction"], turns, problem["shown"])
        options = json.loads(config)
        options.pop("must_finish_thinking", None)  # Here such a reply has the status "truncated".
        return self._program.complete(self._saved["name"], messages, options.pop("max_tokens"), **options)

    def _convert(self, name: str, text: str) -> object:
        return OUTPUT_READERS[self._saved["outputs"][name]](text)


class _Model:
    """The `saved` model, unless the caller gives a `name` or a `base_url`.

    An address that only `saved` gives is sent no key, because whoever wrote the file chose it.
    """

    def __init__(
        self, saved: dict[str, Any] | None, name: str | None, base_url: str | None, timeout: float
    ) -> None:
        model: dict[str, Any] = dict(saved or {})
        if name and name != model.get("name"):
            model = {"name": name}
        if not model:
            raise InputError("This program names no model. Give one, such as --model openai/NAME.")
        if model["name"].startswith("local/"):
            if not base_url:
                raise InputError(
                    f"{model['name']} runs only inside code-prompting. Serve it, as with llama-server or "
                    "vLLM, and give its address in --base-url, or name another model with --model."
                )
            model["name"] = model["name"].replace("local", "vllm", 1)
        model = {"listed": {}} | model | {"base_url": base_url or model.get("base_url")}
        self.max_output_tokens = model["listed"].get("max_output_tokens")
        self._client = Client(Endpoint(**model, trusted=bool(base_url)), timeout)
        self.context_tokens = self._client.context_tokens

    def complete(self, call: ModelCall) -> tuple[str, str]:
        """The reply and its finish reason, or else why the prompt does not fit and "overflow"."""
        try:
            reply = self._client.send(call)
        except dspy.ContextWindowExceededError as error:
            return error.message, "overflow"
        return reply.text, reply.finish


def run_command(program: type[ExportedProgram]) -> None:
    """Exits with 1 if a call fails, 2 on bad input, and 3 if the reply holds no answer."""
    parser = argparse.ArgumentParser(description="Answer one question, and print the result as JSON.")
    needs_document = not program.saved["options"].get("pinned")
    parser.add_argument(
        "--document", metavar="FILE", required=needs_document, help="the rules, as UTF-8 text"
    )
    parser.add_argument("--question", metavar="TEXT", required=True)
    parser.add_argument("--scenario", metavar="TEXT", default="", help="the facts of the case")
    parser.add_argument("--history", metavar="TEXT", action="append", help="'Q: ... A: ...'; repeatable")
    for role in ("", "translator-"):
        parser.add_argument(f"--{role}model", metavar="KIND/NAME", help="openai/, azure/, vllm/ or ollama/")
        parser.add_argument(f"--{role}base-url", metavar="URL", help="its address, which may get your key")
    flags = vars(parser.parse_args())
    try:
        path = flags.pop("document")
        problem = {
            "document": "" if path is None else _read_document(Path(path)),
            "question": flags.pop("question"),
            "scenario": flags.pop("scenario"),
            "history": "\n".join(flags.pop("history") or ()),
        }
        if not problem["question"].strip():
            raise InputError("The question is empty. Give one in --question.")
        result = program(**flags)(**problem)
    except CodePromptingError as error:
        parser.exit(2 if isinstance(error, InputError) else 1, f"Error: {error}\n")
    print(json.dumps(result, indent=2))
    sys.exit(3 if result["answer"] is None else 0)


def _read_document(path: Path) -> str:
    if path.suffix.lower() in (".html", ".htm", ".xhtml", ".pdf", ".docx"):
        raise InputError(f"This file cannot convert {path}. Save it as text or Markdown.")
    try:
        text = tidy_text(path.expanduser().read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path}: {error}. Give a file of UTF-8 text.") from error
    if not text:
        raise InputError(f"{path} holds no text. Give a file with the rules in it.")
    return text
