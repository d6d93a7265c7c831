"""Translating several documents into a book, on a scripted server."""

from pathlib import Path

import pytest
from policy_scripts import shown

from code_prompting.policies import load_policy

REPLIES = {
    "Write only the classes": 'class Case:\n    age: int\n    """How old are you?"""\n',
    "Write bus_pass.policy": "OLD_AGE = 66\ndef bus_pass(c: Case) -> bool:\n    return c.age >= OLD_AGE",
    "Write library.policy": "def library(c: Case) -> bool:\n    return c.age >= 5",
    "Write heating.policy": (
        'from bus_pass import OLD_AGE\nFuel = Literal["gas", "oil"]\nclass Home:\n    fuel: Fuel\n'
        "class Case:\n    age: str\n    home: Home\n"
        'def heating(c: Case) -> bool:\n    return c.age >= OLD_AGE and c.home.fuel == "oil"'
    ),
}


@pytest.fixture
def translate(cli, server):
    Path("rules").mkdir()
    Path("rules/Bus pass.md").write_text("People of 66 or over ride free.")
    Path("rules/library.txt").write_text("Anyone of 5 or over may join.")
    server.script = lambda body: next(
        (code for task, code in REPLIES.items() if task in shown(body)), "oops("
    )
    return lambda *given, code=0: cli("translate", *given, "--out", "book", *server.flags, code=code)


def files():
    return {file.name: file.read_text() for file in Path("book").iterdir()}


def test_a_folder_becomes_a_book_that_asks_each_fact_once(translate, server):
    translate("rules")
    assert files().keys() == {"facts.policy", "bus_pass.policy", "library.policy"}
    assert load_policy("book").decide({"age": 9}).outcomes == {"bus_pass": False, "library": True}
    assert "ride free" not in shown(server.requests[-1])


def test_a_further_document_is_translated_alone_and_only_adds_facts(translate, server):
    translate("rules")
    for name, text in files().items():
        Path("book", name).write_text(f"{text}\n\n# note: reviewed\n")
    reviewed = files()
    Path("rules/heating.md").write_text("Pensioners who burn oil get a grant.")
    translate("rules", "--overwrite")
    assert len(server.requests) == 4
    assert all(files()[name] == reviewed[name] for name in ("bus_pass.policy", "library.policy"))
    lines = iter(files()["facts.policy"].splitlines())
    assert all(line in lines for line in reviewed["facts.policy"].splitlines())
    assert load_policy("book").decide({"age": 70, "home.fuel": "oil"}).outcomes["heating"] is True


def test_a_revised_document_replaces_its_own_file_and_only_if_asked(translate, server):
    translate("rules")
    before = files()
    assert "up to date" in translate("rules").output
    Path("rules/library.txt").write_text("Anyone of 3 or over may join.")
    server.script = lambda body: REPLIES["Write library.policy"].replace("5", "3")
    assert "--overwrite" in translate("rules", code=2).output
    assert (files(), len(server.requests)) == (before, 3)
    translate("rules/library.txt", "--overwrite")
    assert "c.age >= 5" in shown(server.requests[-1])
    assert [name for name, text in files().items() if text != before[name]] == ["library.policy"]
    assert load_policy("book").decide({"age": 4}).outcomes["library"] is True


def test_a_document_that_fails_costs_no_other(translate):
    Path("rules/zoo.md").write_text("It is complicated.")
    assert "zoo.policy" in translate("rules", code=3).output
    assert [outcome.name for outcome in load_policy("book").outcomes] == ["bus_pass", "library"]


def test_several_documents_need_a_folder_and_names_of_their_own(cli, translate, server):
    assert "folder" in cli("translate", "rules", "--out", "all.policy", *server.flags, code=2).output
    Path("rules/library.md").write_text("Other rules.")
    assert "Rename" in translate("rules", code=2).output
    assert not server.requests


def test_a_dry_run_counts_every_document(translate, server):
    estimate = translate("rules", "--dry-run", "--json").json["estimate"]
    assert (estimate["expected"]["calls"], estimate["at_most"]["calls"] >= 9) == (3, True)
    assert not server.requests
