"""Open a saved program, with the models that it was compiled for or with others."""

import json
from pathlib import Path
from typing import Any

import dspy

from ..models import Model, known_price
from ..models.endpoints import can_batch, same_kind
from ..support import InputError
from ..tasks import Task
from .baselines import ChainOfThoughtProgram, Vote
from .checked import CheckedProgram
from .code import CodeProgram
from .modules import FORMAT_VERSION, bind_models, require_loadable, task_of
from .policy import PolicyProgram
from .program import Program
from .stage import FORMAT_KEY, State, messages_of
from .text import TextProgram, ZeroShotProgram

PROGRAMS: dict[str, type[Program]] = {
    kind.name: kind
    for kind in (
        TextProgram,
        ZeroShotProgram,
        ChainOfThoughtProgram,
        CodeProgram,
        CheckedProgram,
        PolicyProgram,
    )
}

_MOST_BYTES = 50_000_000
_MODEL_FIELDS = {"name": str, "base_url": str | None, "base_model": bool, "context_tokens": int | None}
# A default in place of one of these would quietly change the requests or the answers.
_TASK_FIELDS = {"labels", "dialect", "truth"}
_OPTIONS = {"reasoning", "max_tokens", "style", "by_document"}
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
    state = read_program(Path(path).expanduser())
    about = state[FORMAT_KEY]
    module = _module_for(path, about, into)
    try:
        program = _restore(state, module)
        program = Vote(program, **about["vote"]) if "vote" in about else program
        main, other = _model_fields(about["model"]), _model_fields(about["translator"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged: {_fault(error)}. Restore it from a copy, or compile it again."
        ) from error
    main_name = getattr(model, "model", None) or (main["name"] if main else "")
    # The file's translator stays only if it is a model of its own; otherwise it follows the main one.
    if translator is None and other and other != main:
        shares_server = main and other["base_url"] == main["base_url"]
        options = model_options | ({} if shares_server else {"base_url": None})
        options = _translator_options(other["name"], translator_base_url, main_name, options)
        translator = _saved_model(path, other, options)
    elif translator is None or isinstance(translator, str):
        translator = translator_model(translator, translator_base_url, main_name, model_options)
    if model is None and main:
        model = _saved_model(path, main, model_options)
    bind_models(program, model, translator)
    return program


def translator_model(
    name: str | None, base_url: str | None, main_name: str, main_options: dict[str, Any]
) -> Model | None:
    """None if the main model is to translate. An address alone means the same model on another server."""
    if not (name or base_url):
        return None
    name = name or main_name
    return Model(name, **_translator_options(name, base_url, main_name, main_options))


def _translator_options(
    name: str, base_url: str | None, main_name: str, main_options: dict[str, Any]
) -> dict[str, Any]:
    """The main model's address and format suit only its own kind, and its price only an unlisted model."""
    options = main_options | ({} if same_kind(name, main_name) else {"base_url": None, "base_model": False})
    return options | {
        "base_url": base_url or options.get("base_url"),
        "price": known_price(name) or options.get("price"),
        "batch": can_batch(name) and options.get("batch", False),
    }


def read_program(path: Path) -> State:
    """The file's JSON, if it is a program of a version that we know."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over {_MOST_BYTES:,} bytes, which no program is. {_WHAT_TO_NAME}")
        state = json.loads(path.read_bytes())
        is_newer = state[FORMAT_KEY]["version"] > FORMAT_VERSION
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. {_WHAT_TO_NAME}") from error
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a saved program. {_WHAT_TO_NAME}") from error
    if is_newer:
        raise InputError(f"{path} was saved by a newer code-prompting. Upgrade it to load the program.")
    return state


def saved_task(path: str | Path) -> Task:
    """The task in a program's file, for building the module that is to load it."""
    try:
        return Task.from_description(read_program(Path(path).expanduser())[FORMAT_KEY]["task"])
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {_fault(error)}. Compile it again.") from error


def _module_for(path: str | Path, about: State, into: Any) -> dspy.Module | None:
    """The user's own module, if there is one."""
    if into is None and (saved := about.get("class")):
        raise InputError(
            f"{path} was saved by the class {saved}, whose code a file does not hold. Load it with "
            f"load_program(path, into={saved}), or on the command line add --class FILE.py:{saved}."
        )
    module = into() if isinstance(into, type) else into.program if isinstance(into, Vote) else into
    if module is not None:
        require_loadable(about, module)
    return module


def _restore(state: State, module: dspy.Module | None) -> dspy.Module:
    """Load the state, and refuse what would fail at the first call or quietly change the prompts."""
    about = state[FORMAT_KEY]
    if module is None and about["program"] not in PROGRAMS:
        raise InputError(f"the kind of program is not one of {', '.join(PROGRAMS)}")
    program: Any = PROGRAMS[about["program"]]() if module is None else module
    options = program.options.keys() if isinstance(program, Program) else set()
    if missing := ((options & _OPTIONS) - about["options"].keys()) | (_TASK_FIELDS - about["task"].keys()):
        raise KeyError(min(missing))
    program.load_state(state)
    task = task_of(program)
    if task is None:
        task = program.task = Task.from_description(about["task"])
    texts = [*task.labels, *task.truth.values()]
    for name, predictor in program.named_predictors():
        if not isinstance(predictor.demos, list) or not all(
            isinstance(demo, dict) for demo in predictor.demos
        ):
            raise InputError(f"the demonstrations of {name} are not a list of objects")
        if name in state:
            texts += [
                state[name]["signature"]["instructions"],
                *(m["content"] for m in messages_of(predictor)),
            ]
    if not all(isinstance(text, str) for text in texts):
        raise InputError("a label, an instruction or a demonstration is not text")
    # JSON can hold half of a surrogate pair, which no request or file can carry.
    "".join(texts).encode()
    return program


def _model_fields(saved: dict[str, Any] | None) -> dict[str, Any] | None:
    if saved is None:
        return None
    for name, kind in _MODEL_FIELDS.items():
        if not isinstance(saved[name], kind):
            raise InputError(f"a model's {name} is of the wrong type")
    return {name: saved[name] for name in _MODEL_FIELDS}


def _fault(error: Exception) -> str:
    """What is wrong with a file, in words, since Python's own would mean nothing to the user."""
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if isinstance(error, InputError):
        return str(error).partition(". ")[0].rstrip(".")
    return "one of its values is of the wrong type"


def _saved_model(path: str | Path, saved: dict[str, Any], options: dict[str, Any]) -> Model:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    try:
        return Model(**saved | given, trust_address="base_url" in given)
    except InputError as error:
        raise InputError(f"Cannot use the model that {path} names. {error}") from error
