"""Parse Python safely, and find and call a user's own class or function by its name."""

import ast
import importlib
import importlib.util
import inspect
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import CodePromptingError, InputError

# Some releases of Python 3.11 raise SystemError if two threads build syntax trees at once.
# Warning filters are shared between threads too.
_ONE_AT_A_TIME = threading.Lock()


def parse_python(source: str, mode: str = "exec") -> Any:
    """`ast.parse`, without its warnings about odd escapes and the like."""
    with _ONE_AT_A_TIME, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source, mode=mode)


def load_object(reference: str) -> Any:
    """What `file.py:Name` or `package.module:Name` names. The file is imported, so its code runs."""
    source, _, name = reference.rpartition(":")
    if not (source and name.isidentifier()):
        raise InputError(f"{reference!r} does not name Python code. Write FILE.py:Name.")
    with _blaming_user_code(f"import {source}", "Correct the file or its name."):
        module = _import_file(source) if source.endswith(".py") else importlib.import_module(source)
    if not hasattr(module, name):
        own = [key for key, value in vars(module).items() if inspect.getmodule(value) is module]
        raise InputError(f"{source} has no {name}. It defines: {', '.join(own) or 'no class or function'}.")
    return getattr(module, name)


def call_with(maker: Callable[..., Any], **offered: Any) -> Any:
    """Call a class or function with those of the `offered` arguments that it names."""
    # DSPy's metaclass hides a module's own signature.
    named = inspect.signature(maker.__init__ if isinstance(maker, type) else maker).parameters
    fixed = getattr(maker, "keywords", {})  # What a functools.partial has chosen already.
    given = {name: value for name, value in offered.items() if name in named and name not in fixed}
    advice = f"It is given those of these arguments that it names: {', '.join(offered)}."
    with _blaming_user_code(f"build {getattr(maker, '__name__', maker)}", advice):
        return maker(**given)


@contextmanager
def _blaming_user_code(attempt: str, advice: str) -> Iterator[None]:
    try:
        yield
    except CodePromptingError:
        raise
    except Exception as error:
        raise InputError(f"Cannot {attempt}: {type(error).__name__}: {error}. {advice}") from error


def _import_file(source: str) -> ModuleType:
    path = Path(source).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no file {source}. Check the path.")
    # A file that several flags name is imported once, and its name never hides an installed package.
    key = f"user_code_{abs(hash((path, path.read_bytes())))}"
    if key not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(key, path)
        module = sys.modules[key] = importlib.util.module_from_spec(spec)
        sys.path.append(str(path.parent))  # It may import the files beside it, as a script can.
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[key]
            raise
    return sys.modules[key]
