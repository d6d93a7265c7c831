"""The translate command, on a scripted server."""

import csv
import json
import random
import re
from pathlib import Path

import pytest
from policy_scripts import DOCUMENT, POLICY, QUESTION, playing, shown
from scripted import completion

from code_prompting.policies import load_policy
from code_prompting.policies.catalogues import languages_of
from code_prompting.translator.writing import with_definitions

BROKEN = POLICY.replace("c.convicted", "c.convictd")
OUTCOME = POLICY[POLICY.index("def may_hire") :]


@pytest.fixture
def translate(cli, server):
    Path("rules.txt").write_text(DOCUMENT)
    return lambda *flags, code=0: cli(
        "translate", "rules.txt", "--out", "van.policy", *server.flags, *flags, code=code
    )


def test_a_policy_is_written_and_never_replaced_unasked(translate, server):
    server.script = playing(f"from typing import Literal\n{POLICY}")
    assert "code-prompting review van.policy --document rules.txt" in translate("--question", QUESTION).output
    assert load_policy("van.policy").decide({"member": False}).outcomes == {"may_hire": False}
    Path("van.policy").write_text("edited")
    assert "--overwrite" in translate(code=2).output
    assert Path("van.policy").read_text() == "edited"
    translate("--overwrite")
    assert Path("van.policy").read_text().startswith("# policy 2\n")


def test_the_checkers_error_is_fed_back_and_only_the_faulty_function_is_rewritten(translate, server):
    server.script = playing(BROKEN, OUTCOME)
    assert translate("--json").json["repairs"] == 1
    assert "^" in shown(server.requests[1]).partition("Mistakes:")[2]
    assert Path("van.policy").read_text() == f"# policy 2\n\n{POLICY}"


def test_a_file_that_stays_broken_is_not_written_as_the_policy(translate, server):
    server.script = playing(*(BROKEN.replace("convictd", f"wrong_{n}") for n in range(9)))
    assert "van.policy.draft" in translate(code=3).output
    assert len(server.requests) == 4
    assert not Path("van.policy").exists()


def test_cases_show_their_fields_and_spellings_and_a_misfit_is_repaired(translate, server):
    rows = [
        {"member": n % 2 == 0, "licence_months": n, "convicted": ["clean", "fined"][n % 2]} for n in range(30)
    ]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    mended = POLICY.replace("convicted: bool", 'convicted: Literal["clean", "fined"]')
    server.script = playing(POLICY, mended.replace("if c.convicted", 'if c.convicted == "fined"'))
    assert (
        translate("--cases", "cases.jsonl", "--note", "A fine is a conviction.", "--json").json["faults"]
        == []
    )
    first, second = map(shown, server.requests)
    assert (
        'licence_months: 0 to 29\nconvicted: "clean", "fined"\n\nNotes:\n- A fine is a conviction.' in first
    )
    assert "A record does not fit Case" in second


LOCKERS = """class Locker:
    SIZE: float
class Case:
    lockers: list[Locker]
def is_large(c: Case) -> bool:
    return any(locker.SIZE > 50 for locker in c.lockers)
"""


@pytest.mark.parametrize(("second", "code"), [("litres", 0), ("volume", 3)])
def test_the_fields_inside_cells_are_shown_and_a_fact_with_no_column_fails(translate, server, second, code):
    cells = (json.dumps([{"colour": "a long word " * 9, "litres": 40 + n}]) for n in range(20))
    with Path("cases.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["lockers"], *([cell] for cell in cells)])
    server.script = playing(LOCKERS.replace("SIZE", "size"), LOCKERS.replace("SIZE", second))
    made = translate("--cases", "cases.csv", code=code)
    assert "lockers[].litres: 40 to 59" in shown(server.requests[0])
    assert "lockers[].size matches no field of the records, so 20 of 20" in shown(server.requests[1])
    assert ("lockers[].volume matches no field" in made.stderr) == bool(code)
    assert [fact.name for fact in load_policy("van.policy").field("lockers.0").type.fields] == [second]


def test_cases_in_prose_are_shown_whole_and_need_no_columns(translate, server):
    scenario = "I am a member, and have been one " + "for a long time and " * 6 + "a day."
    Path("cases.csv").write_text(f'Scenario\n"{scenario}"\n')
    server.script = playing()
    assert translate("--cases", "cases.csv", "--json").json["faults"] == []
    assert scenario in shown(server.requests[0])


def test_the_cap_is_raised_before_a_document_is_split(translate, server):
    Path("rules.txt").write_text(DOCUMENT * 100)
    server.script = lambda body: (
        POLICY if body["max_tokens"] > 20_000 else completion("class Case:", finish="length")
    )
    assert translate("--context-tokens", 60_000, "--json").json["parts"] == 1
    assert [body["max_tokens"] > 20_000 for body in server.requests] == [False, True]


def test_no_reply_is_asked_for_past_the_models_own_limit(cli, server):
    Path("rules.txt").write_text(DOCUMENT * 60)
    server.script = playing()
    cli(
        "translate",
        "rules.txt",
        "--out",
        "a.policy",
        "--model",
        "openai/gpt-3.5-turbo",
        "--base-url",
        server.url,
    )
    assert [body.get("max_tokens") or body["max_completion_tokens"] for body in server.requests] == [4096]


def test_a_later_part_adds_facts_and_completes_a_helper_that_was_left(translate, server):
    Path("rules.txt").write_text("First. " * 700 + "\n\n" + "Second. " * 600)
    first = "class Case:\n    a: int\ndef _b(c: Case) -> int:\n    ...\n"
    first += (
        "def _a(c: Case) -> int:\n    return c.a * 7\ndef total(c: Case) -> int:\n    return _a(c) + _b(c)\n"
    )
    server.script = playing(first, "class Case:\n    b: int\ndef _b(c: Case) -> int:\n    return c.b\n")
    assert translate("--max-tokens", 1500, "--json").json["parts"] == 2
    assert "c.a * 7" not in shown(server.requests[1])
    assert load_policy("van.policy").decide({"a": 1, "b": 2}).outcomes == {"total": 9}


def test_a_question_with_no_outcome_is_reported(translate, server):
    server.script = playing()
    assert "What does it cost?" in translate("--question", "What does it cost?").stderr


@pytest.mark.parametrize("flags", [["--context-tokens", 4096], []], ids=["known context", "cut-off replies"])
def test_a_long_document_is_worked_through_in_parts_and_none_is_lost(translate, server, flags):
    Path("rules.txt").write_text(
        "\n\n".join(f"Zone {n} costs ${n}. " + "It is a fine zone. " * 40 for n in range(24))
    )

    def write_zones(body):
        zones = re.findall(r"Zone (\d+) costs", shown(body))
        if len(zones) > 6 and not flags:
            return completion("class Case:", finish="length")
        return "".join(f"ZONE_{zone} = {zone}\n" for zone in zones) + POLICY

    server.script = write_zones
    assert translate(*flags, "--json").json["parts"] >= 4
    assert load_policy("van.policy").constants == {f"ZONE_{n}": n for n in range(24)}


def test_a_context_too_small_for_any_part_is_said_so(translate, server):
    assert "larger context" in translate("--context-tokens", 900, code=3).output
    assert not server.requests


def test_replacing_definitions_leaves_the_others_as_they_were():
    generator = random.Random(0)
    for _ in range(200):
        shapes = [
            "# Rule {0}.\ndef f{0}(c: Case) -> int:\n\n    # Why.\n    return {1}",
            "T{0} = {{\n    1: {1},\n}}",
        ]
        old = {n: generator.choice(shapes).format(n, "OLD") for n in range(generator.randint(1, 6))}
        new = {
            n: old[n].replace("OLD", "NEW")
            for n in generator.sample(list(old), generator.randint(0, len(old)))
        }
        merged = with_definitions("\n".join(old.values()), "\n\n\n".join(new.values()))
        assert merged == "\n\n".join(["# policy 2", *(old | new).values()]) + "\n"


def test_a_language_is_drafted_and_what_a_person_has_translated_is_kept(cli, server):
    Path("van.policy").write_text(POLICY)
    Path("van.fr.po").write_text('msgid "Are you a member?"\nmsgstr "Êtes-vous membre ?"\n', encoding="utf-8")

    def shout(body):
        return shown(body).partition("Phrases:\n")[2].upper()

    job = ("translate", "van.policy", "--language", "fr", *server.flags, "--json")
    server.script = lambda body: shout(body).replace("{0}", "{9}")
    left = cli(*job, code=3).json["untranslated"]
    assert left
    assert all("{0}" in phrase for phrase in left)
    server.script = shout
    assert cli(*job).json["untranslated"] == []
    french = languages_of(load_policy("van.policy"))["fr"]
    assert (french.say("Are you a member?"), french.say(QUESTION)) == ("Êtes-vous membre ?", QUESTION.upper())
    assert "Are you a member?" not in str(server.requests)
