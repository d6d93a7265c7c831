import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings, strategies as st
from policy_scripts import POLICY, playing
from policy_serving import BOOK, FAMILY, MOORING, MOVED, RELOCATION

from code_prompting.cli import main
from code_prompting.policies import FactError, Policy, load_policy, verdicts_for
from code_prompting.policies.interview import Interview
from code_prompting.programs import PolicyProgram


@pytest.fixture
def interview(cli):
    Path("mooring.policy").write_text(MOORING, encoding="utf-8")
    Path("van.policy").write_text(POLICY)

    def run(policy, answers, *flags, code=0):
        arguments = ["ask", str(policy), "--interactive", "--json", *map(str, flags)]
        result = CliRunner().invoke(
            main, arguments, "".join(f"{a}\n" for a in answers), catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) | {"screen": result.stderr}

    return run


def test_facts_come_from_flags_json_or_a_file_and_a_flag_outranks_the_rest(cli):
    Path("case.json").write_text(json.dumps({"facts": MOVED}), encoding="utf-16")
    for facts in ("case.json", json.dumps(MOVED)):
        made = cli("ask", RELOCATION, "--facts", facts, "--fact", "Removal Bill=£500", "--json").json
        assert made["outcomes"] == {"eligible": True, "allowance": 3400}
        assert made["policy"] == load_policy(RELOCATION).digest


def test_an_open_case_lists_what_is_needed_for_the_outcome_asked(cli):
    shown = cli("ask", RELOCATION, "--fact", "contract=permanent", "--question", "eligible").stdout
    assert "- distance_km: How many kilometres" in shown
    assert "children" not in shown


def test_a_refusal_names_every_failed_condition_with_its_values_and_no_rule_that_passed(cli):
    facts = MOVED | {"distance_km": 45, "last_paid_on": "2023-01-01"}
    shown = " ".join(cli("ask", RELOCATION, "--facts", json.dumps(facts)).stdout.split())
    assert 'Answer: No - "Your new workplace must be at least 80 km from your old home."' in shown
    assert "Distance is 45 km, which is less than 80 km." in shown
    assert "years from last paid on to claimed on is 1, which is less than 3" in shown
    assert "Agency" not in shown


def test_an_amount_comes_with_its_parts_and_an_undecided_case_with_the_reason():
    policy = load_policy(RELOCATION)
    (paid,) = verdicts_for(policy, MOVED, ["allowance"])
    assert "For children: £700." in {reason.rule[:11]: reason.found for reason in paid.reasons}["We add £350"]
    assert not any("abroad" in reason.rule for reason in paid.reasons)
    (abroad,) = verdicts_for(policy, MOVED | {"from_abroad": True}, ["allowance"])
    assert (abroad.status, abroad.reasons[-1].found) == ("undecided", ("Did you move from abroad? Yes.",))


def test_a_reason_says_in_words_that_there_is_none():
    shared = "def is_shared(c: Case) -> bool:\n    return c.partner is not None or c.club is not None\n"
    policy = Policy(MOORING + shared)
    (verdict,) = verdicts_for(policy, {"partner": None, "club": None}, ["is_shared"])
    assert verdict.reasons[0].found == ("There is no partner.", "Which club are you in? None.")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fact", "children=few"], "children: 'few' cannot be read. Give a whole number"),
        (["--fact", "kids=2"], "kids: There is no such fact"),
        (["--fact", "children"], "Write --fact NAME=VALUE"),
        (["--fact", "children=1", "--fact", "children=2"], "given twice"),
        (["--facts", "{children: 2}"], "is not JSON"),
        (["--facts", "[" * 100_000], "is not JSON"),
        (["--facts", "[{}]"], "use `predict`"),
        (["--facts", "absent.json"], "Cannot read absent.json"),
        (["--facts", "-", "--interactive"], "Give --facts as a file"),
        (["--question", "Why?"], "choose from eligible"),
        (["--document", "rules.md"], "is for a saved program"),
        (["--cases", RELOCATION.with_name("scenarios.csv")], "has facts that settle a case"),
    ],
)
def test_bad_input_says_what_to_do(cli, flags, message):
    assert message in cli("ask", RELOCATION, *flags, code=2).stderr


def test_the_interview_stops_as_soon_as_the_case_is_settled(interview):
    made = interview(RELOCATION, ["1", "far", "45 km"])
    assert (made["asked"], made["outcomes"]["eligible"]) == (["contract", "distance_km"], False)
    assert "'far' cannot be read. Give a number." in made["screen"]


def test_it_goes_on_past_what_is_not_known_and_can_go_back(interview):
    made = interview(RELOCATION, ["back", "I don’t know", "200", "back", "20"])
    assert (made["skipped"], made["facts"]) == (["contract"], {"distance_km": 20})
    assert made["outcomes"] == {"eligible": False, "allowance": 0}


def test_it_asks_nothing_that_is_of_use_only_with_a_fact_that_is_not_known(interview):
    made = interview(RELOCATION, ["1", "200", "2024-06-10", "n/a"])
    assert (made["skipped"], made["missing"]) == (["claimed_on"], [])


def test_records_and_lists_are_asked_for_piece_by_piece(interview):
    answers = ["never", "17", "yes", "40", "2", "power, water", "3, 1", "none", "5", "7.5"]
    answers = dict(zip(
        ["owner.banned_on", "owner.age", "partner", "partner.age", "boats", "extras", "nights", "club",
         "boats.0.length", "boats.1.length"], answers, strict=True))  # fmt: skip
    typed = []
    while missing := (made := interview("mooring.policy", typed, code=3 * (len(typed) < 10)))["missing"]:
        typed.append(answers[missing[0]["fact"]])
    assert made["outcomes"] == {"allowed": True, "fee": 140}
    assert "Partner: How old is this person?" in made["screen"]
    assert "Boat 2: How long is it" in made["screen"]


def test_an_answer_that_breaks_a_range_or_a_rule_is_asked_for_again(interview):
    facts = json.dumps({name: MOVED[name] for name in MOVED.keys() - {"claimed_on", "removal_bill"}})
    made = interview(RELOCATION, ["2024-06-01", "01/07/24", "2024-07-01", "-10000", "1k"], "--facts", facts)
    assert (made["asked"], made["outcomes"]["allowance"]) == (["claimed_on", "removal_bill"], 3700)
    assert "A claim cannot be dated before the move." in made["screen"]
    assert "In £. 0 or more." in made["screen"]


def test_people_have_names_and_presumptions_are_asked_last_and_together(interview):
    facts = ["--facts", json.dumps({name: FAMILY[name] for name in FAMILY.keys() - {"people"}})]
    facts += ["--question", "bus_pass"]
    made = interview(BOOK, ["Ana, Luis, Eva", "40", "9", "30", "7", "2", "yes"], *facts)
    assert "Luis: How old is this person?" in made["screen"]
    assert "1. Ana: Does this person have a disability? No\n  2. Eva: Does" in made["screen"]
    assert (made["confirmed"], made["presumed"]) == (["people.0.has_disability"], [])
    said = [(verdict["about"], verdict["answer"]) for verdict in made["verdicts"]]
    assert said == [("Ana", "No"), ("Luis", "Yes"), ("Eva", "Yes")]
    unchecked = interview(BOOK, ["1", "40"], *facts)
    assert (unchecked["outcomes"], unchecked["presumed"]) == (
        {"bus_pass": [False]},
        ["people.0.has_disability"],
    )
    assert interview(BOOK, ["1", "40", "?"], *facts)["outcomes"] == {"bus_pass": [None]}


def test_the_ending_has_what_is_granted_then_what_nearly_is_then_what_is_needed(cli):
    facts = FAMILY | {"people": [{"age": 62, "income": 33000}, {"age": 9, "income": 0}], "fuel": ""}
    made = cli("ask", BOOK, "--facts", json.dumps(facts | {"fuel": "oil"}), "--json").json
    changes = {(change["fact"], change["value"]) for change in made["ending"]["changes"]}
    assert changes == {("people.0.income", 31000), ("people.0.age", 65)}
    facts["people"][0]["income"] = 30000
    shown = " ".join(cli("ask", BOOK, "--facts", json.dumps(facts)).stdout.split())
    parts = ["What applies to you", "free school meals", "What nearly applies to you"]
    parts += [
        "at least 65, not 62.",
        "What is still needed",
        "fuel: How",
        "Presumed",
        "Decided on",
    ]
    assert sorted(parts, key=shown.index) == parts


@pytest.mark.parametrize(
    ("changed", "sentence"),
    [
        ({"distance_km": 74.5}, "It would have to be at least 80 km, not 74.5 km."),
        (
            {"claimed_on": "2024-12-20"},
            "It would have to be 9 December 2024 or earlier, not 20 December 2024.",
        ),
        ({"distance_km": 75, "last_paid_on": ""}, "There would then be more to ask."),
        ({"distance_km": 45}, None),
        ({"distance_km": 75, "contract": "agency"}, None),
    ],
)
def test_a_refusal_is_near_only_if_a_small_move_of_one_fact_lifts_it(cli, changed, sentence):
    changes = cli("ask", RELOCATION, "--facts", json.dumps(MOVED | changed), "--json").json["ending"][
        "changes"
    ]
    assert any(sentence in change["sentence"] for change in changes) if sentence else changes == []


def test_reasons_are_left_out_only_if_they_stand_just_above(cli):
    Path("fares.policy").write_text(
        "class Case:\n  age: int\n  banned: bool\n"
        "def child(c: Case) -> bool:\n  # Children are under 16.\n  return c.age < 16\n"
        "def barred(c: Case) -> bool:\n  # A ban bars you.\n  return c.banned\n"
        "def rides_free(c: Case) -> bool:\n  return child(c)\n"
        "def needs_no_ticket(c: Case) -> bool:\n  return child(c)\n"
    )
    shown = cli("ask", "fares.policy", "--fact", "age=9", "--fact", "banned=yes").stdout
    assert (shown.count("Children are under 16."), shown.count("For the reasons above.")) == (2, 1)
    assert shown.startswith("What applies to you")


def test_past_cases_change_the_order(interview):
    Path("past.jsonl").write_text(json.dumps(MOVED | {"distance_km": 5}))
    assert interview(RELOCATION, ["5"], "--cases", "past.jsonl")["asked"] == ["distance_km"]


@pytest.mark.parametrize("source", ["van.policy", "saved.json"])
def test_it_starts_from_a_scenario(interview, server, source):
    server.script = playing()
    PolicyProgram(policy="van.policy").save("saved.json")
    made = interview(
        source, ["no"], "--scenario", "I am a member, and have driven for two years.", *server.flags
    )
    assert (made["asked"], made["outcomes"]) == (["convicted"], {"may_hire": True})
    assert made["read"][1] == {"fact": "licence_months", "value": "24", "quotation": "two years"}


def test_a_reading_that_is_refused_is_said_to_be(cli, server):
    Path("van.policy").write_text(POLICY)
    server.script = playing(reading='# "two years"\nlicence_months = 77')
    shown = cli("ask", "van.policy", "--scenario", "I have driven for two years.", *server.flags).stdout
    assert shown.startswith("These readings were refused:\n- licence_months")


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["owner.age", "owner.banned_on", "partner", "boats", "extras", "nights", "club"]),
    st.text(max_size=8) | st.sampled_from(["none", "no", "?", "[]", "{}", "-1", "1e9", "today", "null", ","]),
)
def test_any_answer_is_refused_or_can_be_decided(path, text):
    try:
        value = Interview(_MOORING, {}).read_answer(path, text)
    except FactError:
        return
    assert _MOORING.decide({path: value}).outcomes.keys() == {"allowed", "fee"}


_MOORING = Policy(MOORING)


def test_facts_alone_need_no_dspy_and_no_z3():
    script = (
        "import sys, code_prompting.serving; from code_prompting.cli import main\n"
        "main(['ask', sys.argv[1], '--fact', 'contract=agency'], standalone_mode=False)\n"
        "main(['serve', sys.argv[1], '--stdio'], standalone_mode=False)\n"
        "assert 'dspy' not in sys.modules and 'z3' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, RELOCATION], check=True, input=b"", capture_output=True)
