"""Open a saved program, with the models that it was compiled for or with others."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..models import Model, known_price
from ..models.endpoints import can_batch, same_kind
from ..support import InputError
from ..tasks import Task
from .baselines import ChainOfThoughtProgram, Vote
from .checked import CheckedProgram
from .code import CodeProgram
from .modules import bind_models, task_of
from .policy import PolicyProgram
from .program import Program
from .saving import require_loadable
from .stage import FORMAT_KEY, State, messages_of
from .text import TextProgram, ZeroShotProgram

_KINDS = (TextProgram, ZeroShotProgram, ChainOfThoughtProgram, CodeProgram, CheckedProgram, PolicyProgram)
PROGRAMS: dict[str, type[Program]] = {kind.name: kind for kind in _KINDS}

_MOST_BYTES = 50_000_000
_MODEL_FIELDS = {"name": str, "base_url": str | None, "base_model": bool, "context_tokens": int | None}
# A default in place of one of these would quietly change the requests or the answers.
_NEEDED = {"labels", "dialect", "truth", "reasoning", "max_tokens", "style", "by_document"}
_WHAT_TO_NAME = "Name a run's text.json, code.json, checked.json or policy.json."


def load_program(
    path: str | Path,
    *,
    into: Any = None,
    model: Any = None,
    translator: Any = None,
    translator_base_url: str | None = None,
    **model_options: Any,
) -> Any:
    """Load a program that is ready to call. Loading needs no key, and calls no server.

    Args:
        path: A file that a program's `save`, or a run, wrote.
        into: Your own class, or an instance of it, for a file that such a class saved. A file holds no code.
        model: A `Model` or a `dspy.LM`. By default it is the one that the file names.
        translator: The model that writes the code, or its name.
        translator_base_url: Its address.
        model_options: Arguments of `Model`, for the models that the file names. An address that only the file
            gives is sent no key, so pass `base_url` to say that you trust it.
    """
    state, module = read_program(path), into() if isinstance(into, type) else into
    module = module.program if isinstance(module, Vote) else module
    with _naming_faults(path):
        program = _restored(state, module)
        main, other = (_model_fields(state[FORMAT_KEY][role]) for role in ("model", "translator"))
    main_name = getattr(model, "model", None) or main.get("name", "")
    try:
        # The file's translator stays only if it is a model of its own; otherwise it follows the main one.
        if translator is None and other and other != main:
            is_apart = not main or other["base_url"] != main["base_url"]
            options = model_options | ({"base_url": None} if is_apart else {})
            translator = translator_model(other["name"], translator_base_url, main_name, options, other)
        if model is None and main:
            model = _saved_model(main, model_options)
    except InputError as error:
        raise InputError(f"Cannot use the model that {path} names. {error}") from error
    if translator is None or isinstance(translator, str):
        translator = translator_model(translator, translator_base_url, main_name, model_options)
    bind_models(program, model, translator)
    return program


def translator_model(
    name: str | None, base_url: str | None, main_name: str, main_options: State, saved: State | None = None
) -> Model | None:
    """None if the main model is to translate. An address alone means the same model on another server."""
    if not (name or base_url):
        return None
    name = name or main_name
    # The main model's address and format suit only its own kind, and its price only an unlisted model.
    options = main_options | ({} if same_kind(name, main_name) else {"base_url": None, "base_model": False})
    options["base_url"] = base_url or options.get("base_url")
    options["price"] = known_price(name) or options.get("price")
    options["batch"] = can_batch(name) and options.get("batch", False)
    return _saved_model(saved, options) if saved else Model(name, **options)


def read_program(path: str | Path) -> State:
    """The file's JSON, if it is a program."""
    file = Path(path).expanduser()
    if file.is_file() and file.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over {_MOST_BYTES:,} bytes, which no program is. {_WHAT_TO_NAME}")
    try:
        match state := json.loads(file.read_bytes()):
            case {"code_prompting": {"version": int()}}:
                return state
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {_WHAT_TO_NAME}") from error
    except (ValueError, RecursionError):
        pass
    raise InputError(f"{path} is damaged, or is not a saved program. {_WHAT_TO_NAME}")


def saved_task(path: str | Path) -> Task:
    """The task in a program's file, for building the module that is to load it."""
    about = read_program(path)[FORMAT_KEY]
    with _naming_faults(path):
        return Task.from_description(about["task"])


@contextmanager
def _naming_faults(path: str | Path) -> Iterator[None]:
    """Says what is wrong with a file in words, since Python's own would mean nothing to the user."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot load {path}. {error}") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else "a value is of the wrong type"
        raise InputError(f"{path} is damaged: {fault}. Restore it, or compile it again.") from error


def _restored(state: State, module: Any) -> Any:
    """Load the state, and refuse what would fail at the first call or quietly change the prompts."""
    about = state[FORMAT_KEY]
    require_loadable(about, module)
    if module is None and about["program"] not in PROGRAMS:
        raise InputError(f"Its kind of program is not one of {', '.join(PROGRAMS)}.")
    program = PROGRAMS[about["program"]]() if module is None else module
    expected = {*Task().describe(), *(program.options if isinstance(program, Program) else ())}
    if missing := (expected & _NEEDED) - {*about["task"], *about["options"]}:
        raise KeyError(min(missing))
    program.load_state(state)
    if not (task := task_of(program)):
        task = program.task = Task.from_description(about["task"])
    texts = list(task.truth.values())
    for name, predictor in program.named_predictors():
        if not (isinstance(predictor.demos, list) and all(isinstance(d, dict) for d in predictor.demos)):
            raise InputError(f"The demonstrations of {name} are not a list of objects.")
        texts += [state[name]["signature"]["instructions"]] if name in state else []
        texts += [message["content"] for message in messages_of(predictor)]
    # This fails on what is not text, and on half of a surrogate pair, which no request or file can carry.
    "".join([*task.labels, *texts]).encode()
    return Vote(program, **about["vote"]) if "vote" in about else program


def _model_fields(saved: State | None) -> State:
    for name, kind in _MODEL_FIELDS.items():
        if saved is not None and not isinstance(saved[name], kind):
            raise InputError(f"A model's {name} is of the wrong type.")
    return {name: saved[name] for name in _MODEL_FIELDS} if saved else {}


def _saved_model(saved: State, options: State) -> Model:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    return Model(**saved | given, trust_address="base_url" in given)
