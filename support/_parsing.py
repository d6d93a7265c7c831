"""Python's parser, made safe to call from several threads."""

import ast
import threading
import warnings
from typing import Any

# Some releases of Python 3.11 raise SystemError if two threads build syntax trees at once.
# Warning filters are shared between threads too.
_ONE_AT_A_TIME = threading.Lock()


def parse_python(source: str, mode: str = "exec") -> Any:
    """`ast.parse`, without its warnings about odd escapes and the like."""
    with _ONE_AT_A_TIME, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source, mode=mode)
