"""Open a saved program, with the models that it was compiled for or with others."""

import json
from pathlib import Path
from typing import Any

from ..models import Model
from ..support import InputError
from ._code import CheckedProgram, CodeProgram
from ._program import FORMAT_KEY, FORMAT_VERSION, Program
from ._text import TextProgram

PROGRAMS: dict[str, type[Program]] = {kind.name: kind for kind in (TextProgram, CodeProgram, CheckedProgram)}


def load_program(
    path: str | Path, *, model: Any = None, translator: Any = None, **model_options: Any
) -> Program:
    """Load a program that is ready to call.

    Without a `model`, it uses the one named in the file, built with `model_options` as `Model` takes them.
    An address that only the file gives is sent no key: pass `base_url` to vouch for it.
    """
    try:
        state = json.loads(Path(path).read_bytes())
        about = state[FORMAT_KEY]
        if about["version"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer code-prompting. Upgrade it to load the program.")
        program = PROGRAMS[about["program"]]()
        program.load_state(state)
        for stage in program.stages().values():
            if not all(isinstance(text, str) for turn in stage.turns() for text in turn):
                raise TypeError("a demonstration is not text")
        # The file's translator stays only if it is a model of its own; otherwise it follows the main one.
        if translator is None and about["translator"] not in (None, about["model"]):
            shares_server = about["model"] and about["translator"]["base_url"] == about["model"]["base_url"]
            translator = _saved_model(
                about["translator"], model_options | ({} if shares_server else {"base_url": None})
            )
        if model is None and about["model"]:
            model = _saved_model(about["model"], model_options)
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Name a program that compile saved."
        ) from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, or is not a saved program. Name a run's text.json, code.json or checked.json."
        ) from error
    program.set_models(model, translator)
    return program


def _saved_model(saved: dict[str, Any], options: dict[str, Any]) -> Model:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    kept = {name: saved[name] for name in ("name", "base_url", "base_model", "context_tokens")}
    return Model(**kept | given, trust_address="base_url" in given)
