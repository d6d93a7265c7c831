import pytest

from code_prompting.logic import translation_quality

SOURCES = ["Members may swim.", "Bring a towel.", "I am a  member.", "May I swim?"]
POLICY = """# Rules:
# Members may swim
if is_member and max(age, 1) > 5: may_swim = True
else: may_swim = False
# Bring your towel.
# Facts:
# I am a member.
is_member = True
# Question:
# May I swim?
question = may_swim"""
LOGIC = """# Rule.
rule1(x) = greets(x, owl) & hides(x) => sleeps(x)
# Fact.
greets(vole, owl)
# Ask.
question = sleeps(vole)"""


def test_every_figure_of_one_translation():
    assert translation_quality([(SOURCES, POLICY)]) == {
        "translations": 1,
        "sentences_kept": 75,
        "sentences_without_code": 25,
        "missing_question": 0,
        "if_without_body": 0,
        "unset_names": 1,
        "lines_of_code": 4,
        "condition_share": 25,
    }


def test_figures_pool_over_translations():
    found = translation_quality(iter([(SOURCES, POLICY), (["Dogs wait."], "# Dogs wait.\nif is_dog:")]))
    assert (found["sentences_kept"], found["lines_of_code"], found["condition_share"]) == (80, 2.5, 40)
    assert (found["missing_question"], found["if_without_body"]) == (50, 50)


@pytest.mark.parametrize(
    ("code", "key", "expected"),
    [
        (LOGIC, "unset_names", 1),
        (LOGIC, "condition_share", 100 / 3),
        ("ok = None # This is the variable that answers the question", "missing_question", 0),
        ("# question = ok\nok = True", "missing_question", 100),
        ("if a:\n    # An item\n    b = True", "if_without_body", 0),
        ("if (a and\n    b):\n    c = True", "if_without_body", 0),
        ("if a:\n    # Only a comment\nb = True", "if_without_body", 100),
        ('a = "b c"  # d', "unset_names", 0),
    ],
)
def test_single_figures(code, key, expected):
    assert translation_quality([([], code)])[key] == pytest.approx(expected)


def test_a_sentence_given_twice_must_be_kept_twice():
    assert translation_quality([(["Yes.", "Yes."], "# Yes.")])["sentences_kept"] == 50


def test_no_translations():
    assert set(translation_quality([]).values()) == {0}
