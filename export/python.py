"""One Python file that runs a program, or decides by a policy.

The file holds this package's own modules, whole, and imports them from itself. So it runs the very steps that
the package does, and no program is written twice.
"""

import ast
import hashlib
import re
import sys
from functools import cache
from pathlib import Path
from pprint import pformat

from .. import __version__
from ..models.endpoints import catalogue_entry
from ..policies import Policy
from ..programs import Program
from ..programs.saving import describe_model, our_class
from ..programs.stage import Stage
from ..support import InputError
from .formats import Json, sampling_of
from .running import OUTPUT_READERS

_ROOT = Path(__file__).parent.parent
# The packages that the file can import from. "" stands for this one, and `openai` brings httpx2.
_AVAILABLE = {"", *sys.stdlib_module_names, "httpx2"}


def program_file(program: Program) -> str:
    kind = our_class(program)
    module = kind.__module__.partition(".")[2]
    stages = {name: _saved(name, stage) for name, stage in program.stages().items()}
    saved = {"task": program.task.describe(), "options": program.options, "stages": stages}
    written = pformat(saved, width=110, sort_dicts=False)
    values = {"kind": kind.name, "module": module, "steps": kind.__name__, "saved": written}
    return _filled("program", ["export.running", module], **values)


def policy_file(policy: Policy) -> str:
    return _filled("policy", ["export.deciding"], source=_literal(policy.source), digest=policy.digest)


def _saved(name: str, stage: Stage) -> Json:
    """What `running.ExportedStage` is made from."""
    types = {key: getattr(f.annotation, "__name__", "") for key, f in stage.signature.output_fields.items()}
    if unread := [output for output, kind in types.items() if kind not in OUTPUT_READERS]:
        raise InputError(
            f"The python export cannot read the output `{unread[0]}`. Make its type one of "
            f"{', '.join(OUTPUT_READERS)}, or export as messages."
        )
    model = describe_model(stage)
    return {
        "model": model and model | {"listed": catalogue_entry(model["name"])},
        "translates": stage.translates,
        "sampling": sampling_of(name, stage),
        "max_tokens": stage.config.get("max_tokens", 0),
        "input_fields": stage.places.inputs,
        "output_fields": types,
        "sections": stage.adapter.sections,
        "document_once": stage.sends_document_once,
        "system": stage.system(),
        "turns": stage.turns(),
    }


def _filled(template: str, entries: list[str], **values: str) -> str:
    sources = sorted(_sources(["export.without_dspy", *entries]).items())
    listed = "\n\n".join(f"SOURCES[{name!r}] = {_literal(text)}" for name, text in sources)
    # Two exports can share a process, even if they come from different releases.
    package = f"_code_prompting_{hashlib.sha256(listed.encode()).hexdigest()[:12]}"
    values |= {"package": package, "version": __version__, "sources": listed}
    text = _template(template).replace("$modules", _template("modules").rstrip())
    return re.sub(r"\$(\w+)", lambda name: values[name[1]], text)


def _template(name: str) -> str:
    return (_ROOT / f"export/templates/{name}.py.txt").read_text("utf-8")


def _sources(waiting: list[str]) -> dict[str, str]:
    """The modules that are `waiting` and those that they import, but for any that needs another package."""
    sources = {}
    while waiting:
        module = waiting.pop()
        packages = {origin.partition(".")[0] for origin, _ in _imports(module)}
        if module in sources or not packages <= _AVAILABLE:
            continue
        # The file has no module of this name, so DSPy gets the same stand-in as a module that is left out.
        stand_in = f"from {'.' * (module.count('.') + 1)} import dspy"
        sources[module] = re.sub(r"(?m)^import dspy$", stand_in, _path_of(module).read_text("utf-8"))
        waiting += [_home_of(origin[1:], name) for origin, name in _imports(module) if origin[0] == "."]
    # A package comes without the modules that it offers, unless those are in use.
    folders = {name.rsplit(".", up)[0] for name in sources for up in range(1, name.count(".") + 1)}
    return {f"{name}.__init__": _path_of(f"{name}.__init__").read_text("utf-8") for name in folders} | sources


@cache
def _imports(module: str) -> list[tuple[str, str]]:
    """Each name that is imported at the top, after where it comes from. Our own modules start with a dot."""
    found = []
    for line in ast.parse(_path_of(module).read_bytes()).body:
        if isinstance(line, ast.Import):
            found += [(alias.name, "") for alias in line.names if alias.name != "dspy"]
        elif isinstance(line, ast.ImportFrom):
            folders = ["", *module.split(".")[: -line.level]] if line.level else []
            origin = ".".join([*folders, *filter(None, [line.module])])
            found += [(origin, alias.name) for alias in line.names]
    return found


def _home_of(module: str, name: str) -> str:
    """The module that `from module import name` really needs."""
    for candidate in (module, f"{module}.{name}"):
        if _path_of(candidate).exists():
            return candidate
    offering = (origin for origin, offered in _imports(f"{module}.__init__") if offered == name)
    return _home_of(origin[1:], name) if (origin := next(offering, None)) else f"{module}.__init__"


def _path_of(module: str) -> Path:
    return _ROOT / f"{module.replace('.', '/')}.py"


def _literal(text: str) -> str:
    """The text as it reads, unless a raw string could not hold it exactly."""
    is_plain = "'''" not in text and text.endswith("\n") and text.replace("\n", "").isprintable()
    return f"r'''{text}'''" if is_plain else pformat(text)
