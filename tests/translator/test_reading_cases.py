"""A case in prose as code: what is taken from a reply, and what is refused. No test judges a model."""

import random
from datetime import date
from fractions import Fraction

import pytest
from policy_scripts import shown

from code_prompting.models import Model
from code_prompting.policies import Policy
from code_prompting.policies.cells import UNKNOWN
from code_prompting.programs import PolicyProgram
from code_prompting.translator.reading import read_case_code

POLICY = Policy("""# policy 2
class Pupil:
    age: int
    stage: Literal["under 5", "primary"] = "primary"

class Case:
    year: int
    rent: float = fact(unit="EUR/year", min=0)
    height: float = fact(unit="cm")
    age: int
    born: date
    is_student: bool = False
    left_on: date | None = None
    pupils: list[Pupil] = []

def is_young(c: Case) -> bool:
    return c.age < 25 or c.is_student
""")


@pytest.mark.parametrize(
    ("scenario", "reply", "facts"),
    [
        ("My rent is €410 twice a month.", '# "€410 twice a month"\nrent = 410 * 2 * 12', {"rent": 9840}),
        ("Pago 1.250,50 € al mes.", "# «1.250,50 € al mes»\nrent = 1250.50 * 12", {"rent": 15006}),
        ("Tengo cuarenta años.", '# "cuarenta [40] años"\nage = 40', {"age": 40}),
        ("I pay €500 a month.", '# "€500 a month"\nrent = 6000', {"rent": 6000}),
        ("I am forty-one.", '# "forty-one"\nage = 41', {"age": 41}),
        ("家賃は月8万円です。", "# 「月8万円」\nrent = 8 * 10000 * 12", {"rent": 960000}),
        ("عمري ٣٤ سنة", '# "٣٤ سنة"\nage = 34', {"age": 34}),
        ("I stand 70 inches.", '# "70 inches"\nheight = 70 * 2.54', {"height": Fraction("177.8")}),
        ("I live rent-free in 2031.", '# "rent-free in 2031"\nrent = 0', {"rent": 0}),
        ("I’m NOT a student!", 'is_student = False  # "I\'m not a student."', {"is_student": False}),
        ("Born on 17.03.1999.", '# "17.03.1999"\nborn = date(1999, 3, 17)', {"born": date(1999, 3, 17)}),
        ("Aged 14, 15, 14.", '# "Aged ... 14"\nage = 15', {"age": 15}),
        ("One is 14.", '# "One is 14"\npupils[0].age = 14', {"pupils": ({"age": 14},)}),
        ("I never left.", '# "never left"\nleft_on = None', {"left_on": None}),
        ("I am 33.", 'Here it is:\n```python\n# "I am 33"\nage = 33\n```\nDone.', {"age": 33}),
        ("I like boats.", "pass", {}),
        ("I like boats.", "# not mentioned\nis_student = unknown\nage = None", {}),
        ("I may be a student.", '# "may be a student"\nis_student = unknown', {"is_student": UNKNOWN}),
        (
            "It is 2031. I was born on 17 May 2001.",
            '# "It is 2031"\nyear = 2031\n'
            '# "17 May 2001"\nage = years_between(date(2001, 5, 17), date(year, 12, 31))',
            {"year": 2031, "age": 30},
        ),
        (
            "My three boys are all 14, and a girl is 15.",
            '# "three boys ... 14"\npupils = [Pupil(14) for _ in range(3)]\n'
            '# "is 15"\npupils += [Pupil(age=15)]',
            {"pupils": ({"age": 14},) * 3 + ({"age": 15},)},
        ),
        (
            "One is 16. One is tiny.",
            'pupils = [\n  # "One is 16"\n  Pupil(16),\n'
            '  # "is tiny"\n  Pupil(age=unknown, stage="under 5"),\n]',
            {"pupils": ({"age": 16}, {"age": UNKNOWN, "stage": "under 5"})},
        ),
    ],
)
def test_code_computes_what_the_words_state(scenario, reply, facts):
    read = read_case_code(POLICY, scenario, reply)
    assert (read.facts, read.refused, read.status) == (facts, [], "ok")


@pytest.mark.parametrize(
    ("scenario", "reply", "why"),
    [
        ("I like boats.", '# "I am a student"\nis_student = True', "not in the scenario"),
        ("I am a nonstudent.", '# "student"\nis_student = True', "not in the scenario"),
        ("I am a student.", "is_student = True", "no quotation"),
        ("The rent is €2,700.", '# "€700"\nrent = 700', "not in the scenario"),
        ("The rent is 2 700 €.", '# "700 €"\nrent = 700', "not in the scenario"),
        ("I am 181.5 cm.", '# "5 cm"\nheight = 5', "not in the scenario"),
        ("The rent is €2,700.", '# "€2,700"\nrent = 700', "700 is not in"),
        ("The rent is €2,700.", '# "€2,700"\nrent = "900"', "900 is not in"),
        ("The room is €19 an hour.", '# "€19 an hour"\nrent = 19 * 40 * 52', "40 is not in"),
        ("The rent is $950.", '# "$950"\nrent = 950 * 0.93', "0.93 is not in"),
        ("I am 19.", '# "I am 19"\nage = 9', "9 is not in"),
        ("I was born in spring.", '# "born in spring"\nborn = date(1990, 4, 1)', "1990 is not in"),
        ("I owe €50.", '# "€50"\nrent = -50', "0"),
        ("I am 19.", '# "I am 19"\nage = __import__("os").getpid()', ""),
        ("Aged 4 and 6.", '# "4 and 6"\npupils = [Pupil(4)]\npupils = [Pupil(6)]', "set twice"),
        ("Aged 4 and 6.", '# "4 and 6"\npupils = [Pupil(40)]\npupils[1].age = 6', "40 is not in"),
        ("Aged 4 and 6.", '# "4 and 6"\npupils.append(Pupil(4))', "+="),
        ("I am 19.", '# "I am 19"\nage + 1 < 19', "or a bound"),
        ("I am 19.", '# "I am 19"\nage = (19', "not Python"),
    ],
)
def test_a_refused_reading_says_why_and_is_never_presumed(scenario, reply, why):
    read = read_case_code(POLICY, scenario, reply)
    ((fact, value),) = read.facts.items()
    assert value is UNKNOWN
    assert read.refused[0].startswith(f"{fact} was not read")
    assert why in read.refused[0]
    assert not read.quotations
    assert fact not in POLICY.decide(read.facts).presumed


@pytest.mark.parametrize(
    ("bound", "words", "is_young"),
    [
        ("age < 25", "less than 25", True),
        ("age <= 25", "at most 25", None),
        ("25 <= age < 30", "at least 25 and less than 30", False),
        ("age >= 25\nage < 30", "at least 25 and less than 30", False),
    ],
)
def test_a_bound_is_a_range_and_not_a_value(bound, words, is_young):
    read = read_case_code(POLICY, "Between 25 and 30.", f'# "25 and 30"\n{bound}')
    assert read.quotations[-1]["value"] == words
    assert POLICY.decide(read.facts).outcomes == {"is_young": is_young}


def test_people_are_shown_the_scenarios_own_words_with_none_left_out():
    read = read_case_code(POLICY, "I am, sadly, not a student.", '# "i am ... a student"\nis_student = True')
    assert read.quotations[0]["quotation"] == "I am, sadly, not a student"


@pytest.mark.parametrize(
    ("replies", "age", "calls"),
    [
        (['# "I am 19"\nage = "nineteen-ish"', '# "I am 19"\nage = 19'], 19, 2),
        (['# "I am 19"\nage = 91', "pass"], UNKNOWN, 2),
        (['# "I am 91"\nage = 91'], UNKNOWN, 1),
    ],
    ids=["corrected", "dropped", "made up"],
)
def test_a_mistake_in_the_code_is_shown_to_the_model_once(server, replies, age, calls):
    server.script = lambda body: replies["Mistakes:" in shown(body)]
    program = PolicyProgram(policy=POLICY)
    program.set_models(Model("vllm/scripted", base_url=server.url))
    read = program.read_facts(POLICY, "I am 19.")
    assert (read.facts, bool(read.refused), len(server.requests)) == ({"age": age}, age is UNKNOWN, calls)


def test_no_reply_crashes_the_reader_or_brings_in_a_large_figure():
    generator = random.Random(0)
    pieces = [
        *POLICY.unknown_facts({}),
        *"()[]#\"'=<,.*-\n\n",
        " ",
        "= ",
        '# "I am 19"\n',
        "19",
        "4711",
        "9**",
    ]
    pieces += [
        "age = ",
        "pupils",
        "Pupil(",
        "unknown",
        "None",
        "+=",
        ".append(",
        "[0]",
        ".age",
        "1e999",
        "\0",
    ]
    for _ in range(3000):
        reply = '# "I am 19"\n' + "".join(generator.choices(pieces, k=generator.randint(1, 8)))
        read = read_case_code(POLICY, "I am 19.", reply)
        assert 4711 not in read.facts.values(), reply
        POLICY.decide(read.facts, explain=False)
