"""The python export must cope with source written in any ordinary style."""

import textwrap
from importlib import import_module

import pytest
from exporting import import_file

from code_prompting.programs.export._bundler import bundle

STYLES = {
    "__init__": "from .left import size as left_size",
    "left": """
        import os.path
        import re as regex
        import numpy
        from typing import TYPE_CHECKING
        if TYPE_CHECKING:
            from .heavy import Heavy

        _LIMIT = 3
        _TABLE = {}
        _TABLE["a"] = "left"
        calls = 0

        def _register(function):
            _TABLE[function.__name__] = function()
            return function

        @_register
        def registered():
            return "é", _LIMIT

        def size(text, array: numpy.ndarray | None = None, heavy: "Heavy | None" = None):
            global calls
            calls += 1
            return len(regex.findall("a", os.path.basename(text))) + _LIMIT, _TABLE, calls

        def never():
            return numpy.zeros(3)
    """,
    "heavy": "import numpy\nclass Heavy:\n    empty = numpy.zeros(1)",
    "inner/__init__": "from . import right\nfrom .right import Box",
    "inner/right": '''
        from dataclasses import dataclass
        from glob import escape
        _LIMIT, calls = 10, 5

        def len(text):
            return "not the builtin"

        def size(text):
            from ..main import DOUBLE
            # Comments survive a rename.
            return [_LIMIT * DOUBLE for size in text], len(text), escape("*"), calls

        @dataclass
        class Box:
            _LIMIT: int = _LIMIT
            twice = _LIMIT * 2

            def size(self):
                return size("x"), (
                    f"é {_LIMIT} "
                    f"""and
                    {size("")}"""
                )
    ''',
    "main": """
        from re import escape
        from . import inner, left_size
        from .heavy import Heavy
        from .inner.right import size as other
        DOUBLE = 2
        _LIMIT = "mine"

        def rare():
            return Heavy()

        def run(size="aa", heavy: Heavy | None = None):
            box = inner.Box(_LIMIT=1)
            if heavy:
                rare()
            sizes = left_size(size), other(size), inner.right.size("b"), box.size()
            return sizes, box.twice, escape("*"), _LIMIT
    """,
}


@pytest.fixture
def main(tmp_path, monkeypatch, request):
    package = tmp_path / request.node.name
    (package / "inner").mkdir(parents=True)
    for name, source in STYLES.items():
        (package / f"{name}.py").write_text(textwrap.dedent(source), encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    return import_module(f"{package.name}.main")


def test_clashes_aliases_and_lazy_imports_give_the_same_results(main, tmp_path):
    source = "\n\n".join(bundle(main.run, unused=["rare"]))
    (tmp_path / "one.py").write_text(source, encoding="utf-8")
    assert import_file(tmp_path / "one.py").run() == main.run()
    assert "# Comments survive a rename." in source
    assert not any(absent in source for absent in ("numpy", "never", "class Heavy", "from ."))


def test_code_that_needs_another_package_is_refused(main):
    with pytest.raises(RuntimeError, match="heavy uses numpy"):
        bundle(main.run)
