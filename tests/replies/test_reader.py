import csv
import json
from functools import cache
from pathlib import Path
from statistics import mean

import pytest
from hypothesis import given, settings, strategies as st

from code_prompting.metrics import score_answers
from code_prompting.signatures import Reading, read_reply

LABELS = ("yes", "no", "unknown")
GRANT = ("eligible", "ineligible", "refer")
GRANT_TRUTH = {"true": "eligible", "false": "ineligible", "unknown": "refer"}
PERMIT = "Does the tenant get a parking permit?"


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Yes.", "yes"),
        ("**no**", "no"),
        ("Probably yes.", "yes"),
        ("\nAI: None", "unknown"),
        ("Not enough information. The lease is silent on pets.", "unknown"),
        ("Yes, but only on weekdays.", "yes"),
        ("There is not enough information to conclude that she may park.", "unknown"),
        ("She is 17.\nAnswer: No", "no"),
        ("She is 17.\n**Final Answer:** `no`", "no"),
        ("She is 17.\n### Answer\n\nNo, she is too young.", "no"),
        ("Answer: no\nExplanation: at 18 the answer would be yes.", "no"),
        ("Answer: no\nIf she were 18, the answer is yes.", "no"),
        ("Answer: It depends on her age.", "unknown"),
        ("Answer: cannot be determined", "unknown"),
        ("Answer: No information is given about her age.", "unknown"),
        ("Answer: yes she does", "yes"),
        ('{"reasoning": "Too young.", "answer": "no"}', "no"),
        ("The final answer is $\\boxed{\\text{yes}}$", "yes"),
        ("<answer>no</answer>", "no"),
        ('The answer to the question "Is it taxed?" is "no."', "no"),
        ("No rule forbids it, so the answer is yes.", "yes"),
        ("age = 17\nadult = False\nquestion = False", "no"),
        ("```python\nquestion = True  # by rule 2\n```", "yes"),
        ("question = None", "unknown"),
        ("question = not taxed(van) == True", "no"),
        ("gets_permit = False", "no"),
        ("The variable `gets_permit` should be True.", "yes"),
        ("# We cannot tell whether the van is taxed.\nquestion = argument2", "unknown"),
    ],
)
def test_reads_an_answer_given_outright(reply, answer):
    assert read_reply(reply, LABELS).answer == answer


@pytest.mark.parametrize("question", ["", PERMIT])
@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The rent is paid. Therefore, the tenant gets a parking permit.", "yes"),
        ("The rent is late, so the tenant doesn't get a parking permit.", "no"),
        ("Since the rent is not late, we can conclude that the tenant gets a parking permit.", "yes"),
        ("Thus the tenant gets a parking permit because no rent is owed", "yes"),
        ("Hence the tenant gets a parking permit, although the bay is unknown.", "yes"),
        ("So the tenant gets a parking permit. The lease does not mention visitors.", "yes"),
        ("Based on the lease, the tenant does not get a parking permit.", "no"),
        ('The claim "the tenant gets a parking permit" is false.', "no"),
        (
            "We cannot determine whether the tenant gets a parking permit. So Rule 2 does not apply.",
            "unknown",
        ),
        ("So we cannot conclude that the tenant gets a parking permit.", "unknown"),
        ("Therefore the tenant might get a parking permit.", "unknown"),
        ("The lease does not mention cars.", "unknown"),
        ("The date is unclear. It does not matter. Therefore the tenant gets a parking permit.", "yes"),
        ("You are not eligible.", "no"),
    ],
)
def test_reads_a_conclusion_in_prose_or_in_a_comment(reply, answer, question):
    assert read_reply(reply, LABELS, question=question).answer == answer
    assert read_reply(f"# {reply}", LABELS, question=question).answer == answer


@pytest.mark.parametrize(
    ("question", "reply", "answer"),
    [
        ("Is the van not taxed?", "Therefore the van is not taxed.", "yes"),
        ("Is the van not taxed?", "Therefore the van is taxed.", "no"),
        ("Is the van taxed if it is not driven?", "Therefore the van is taxed.", "yes"),
        (PERMIT, "So the tenant gets a parking permit. Hence the landlord does not keep the bay.", "yes"),
        (PERMIT, "Therefore the landlord does not keep the bay.", None),
        (PERMIT, "The tenant does not get a parking permit.", "no"),
        (PERMIT, "tenant_gets_permit = True\nrent_is_late = False", "yes"),
    ],
)
def test_the_question_decides_what_a_conclusion_means(question, reply, answer):
    assert read_reply(reply, LABELS, question=question).answer == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer: yes\nWait, she is 17.\nAnswer: no", "no"),
        ("Answer: yes\nWait. Is she 18? She is 17, so the answer is no.", "no"),
        ("Yes. Actually, no.", "no"),
        ("The answer is yes. However, Rule 2 wins, so she does not qualify.", "no"),
        ("Yes. But she is 17, so the answer is no.", "no"),
        ("The answer is yes. On second thought, she is 17. Therefore she does not qualify.", "no"),
        ("Answer: yes\nLet me double-check. She is 19.", "yes"),
        ("<think>Answer: yes</think>\nNo", "no"),
        ("Perhaps the answer is yes.</think>No", "no"),
        (" No\nHuman: Can I park here?\nAI: Yes", "no"),
        ("Answer: no\n\nQuestion: Can Bo vote?\nAnswer: yes", "no"),
        ("Answer: no\n\nBo is 40. Can Bo vote?\nAnswer: yes", "no"),
        ("question = False\n\n# Question: can Bo vote?\nquestion = True", "no"),
        ("So she does not qualify.\n\nQuestion: Can Bo vote?\nAnswer: yes", "no"),
        ("Question: Can Al vote?\nFacts: Al is 17.\nAnswer: no", "no"),
        ("Answer: no<|im_end|>Answer: yes", "no"),
    ],
)
def test_follows_a_change_of_mind_but_not_a_run_on(reply, answer):
    assert read_reply(reply, LABELS).answer == answer


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "I like trains.",
        "No rule mentions trains.",
        "Answer: banana",
        "Answer: yes or no",
        "Answer: yes/no/unknown",
        "Answer:",
        "Is she a resident?",
        "<think>The answer is yes",
        "\nHuman: Can Bo vote?\nAI: Yes",
        "She is 19, so she is an adult. Rule 2 says that an adult who",
        'She is 19, so we can conclude "she is an',
        "adult = True\n# Rule 2 applies to the",
        "Answer: yes\nWait, that is wrong, because the",
        "if adult:\n    question = True\nelse:\n    question = False",
    ],
)
def test_an_unreadable_reply_is_not_unknown(reply):
    assert read_reply(reply, LABELS).answer is None


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("The rent is paid, so the tenant is in good standing.", None),
        ("The rent is paid, so the tenant gets a parking permit. Rule 2 takes it away when", None),
        ("rent_paid = True", None),
        ("Step 1: is the rent paid?\nYes\nStep 2: look at the", None),
        ("Answer: no\nThe lease also says", "no"),
        ("So the tenant gets a parking permit.\nHuman: Bo has a", "yes"),
        ("Yes", "yes"),
    ],
)
def test_a_step_in_a_truncated_reply_is_no_conclusion(reply, answer):
    assert read_reply(reply, LABELS, question=PERMIT, truncated=True).answer == answer


@pytest.mark.parametrize(
    ("labels", "truth", "reply", "answer"),
    [
        (GRANT, None, "Answer: INELIGIBLE", "ineligible"),
        (GRANT, None, "Answer: not eligible", "ineligible"),
        (GRANT, None, "She is 17, so she is not eligible.", "ineligible"),
        (GRANT, None, "She is eligible.", "eligible"),
        (GRANT, None, "question = False", None),
        (GRANT, None, "Answer: eligible or ineligible", None),
        (GRANT, GRANT_TRUTH, "question = False", "ineligible"),
        (GRANT, GRANT_TRUTH, "We cannot tell whether she is eligible.", "refer"),
        (("eligible", "not eligible"), None, "Answer: Not eligible.", "not eligible"),
        (("eligible", "not eligible"), None, "Hence she isn't eligible.", "not eligible"),
        (("Refer", "Refer to panel"), None, "Answer: refer_to_panel", "Refer to panel"),
        (("Dept. A", "Dept. B"), None, "Answer: Dept. B", "Dept. B"),
        (("1", "10", "-1"), None, "1. Count them.\nAnswer: 10", "10"),
        (("1", "10", "-1"), None, "Answer: -1", "-1"),
        (("1", "10", "-1"), None, "Answer: 1.5", None),
        (("1", "10", "-1"), None, "10.", "10"),
        (("A", "B"), None, "A tenant may park. The answer is (B).", "B"),
        (("oui", "non"), None, "Elle a 17 ans.\nRéponse : Non", "non"),
        (("是", "不是"), None, "她十七岁。答案：不是", "不是"),
        (("Yes", "No"), None, "question = True", "Yes"),
        (("yes", "no"), None, "It cannot be determined.", None),
        (("yes", "no"), {}, "Answer: unknown", None),
        (("yes", "no", "not enough information"), None, "None", "not enough information"),
        (("none", "partial", "full"), None, "Answer: None", "none"),
        (("none", "partial", "full"), None, "So the refund is none.", "none"),
        (("none", "partial", "full"), None, "None of the rules says. I cannot tell.", None),
    ],
)
def test_reads_a_users_own_labels(labels, truth, reply, answer):
    assert read_reply(reply, labels, truth=truth).answer == answer


def test_a_cut_inside_a_longer_label_is_unreadable():
    assert read_reply("Answer: refer", ("refer", "refer to panel"), truncated=True).answer is None


@pytest.mark.parametrize(
    ("reply", "spans"),
    [
        ("See part 2.\nAnswer: a passport | £1,200, paid yearly", ("a passport", "£1,200, paid yearly")),
        ('# <p>Bring it.</p>\n# Answer: "form B7".', ("form B7",)),
        ("**Answer:**\n- a passport\n- a photo\nThat is all.", ("a passport", "a photo")),
        ("Answer: Yes.", ("yes",)),
        ("No, the fee is fixed.", ("no",)),
        ("Answer: no more than 3 days", ("no more than 3 days",)),
        ("Answer: it depends on your income", ("it depends on your income",)),
        ("Answer: unanswerable", ()),
        ("The page does not mention that question.", ()),
        ("within 28 days", ("within 28 days",)),
        ("So the answer is 28 days.", ("28 days",)),
        ("Answer: 14 days\nWait, that is for cars.\nAnswer: 28 days", ("28 days",)),
        ("Answer: 14 days\nQuestion: Who pays?\nAnswer: the owner", ("14 days",)),
        ("<p>You must apply.</p>\n<p>You must", None),
        ("Answer:", None),
    ],
)
def test_reads_spans(reply, spans):
    assert read_reply(reply, ()).answer == spans


def test_a_span_that_was_cut_is_dropped():
    assert read_reply("Answer: a passport | a pho", (), truncated=True).answer == ("a passport",)
    assert read_reply("Answer: a pass", (), truncated=True).answer is None
    assert read_reply("Answer: a passport\nHuman: Who", (), truncated=True).answer == ("a passport",)


@pytest.mark.parametrize(
    ("reply", "reasoning"),
    [
        ("<think>Hm.</think>\nShe is 17.\nAnswer: no\nHuman: And Bo?", "She is 17."),
        ("She is 17. The answer is no.", "She is 17."),
        ("She is 17.\nAnswer:\nno", "She is 17."),
        ("Answer: no\nShe is 17.", "She is 17."),
        ("adult = False\nquestion = False\nAnswer: no", "adult = False\nquestion = False"),
        ("She is 17, so she does not qualify.", "She is 17, so she does not qualify."),
        ("No.", ""),
    ],
)
def test_reasoning_is_what_is_left_without_the_answer(reply, reasoning):
    assert read_reply(reply, LABELS) == Reading("no", reasoning)


FRAGMENTS = st.sampled_from(
    [
        *LABELS,
        "Answer:",
        "question = ",
        "so ",
        "not ",
        "Wait, ",
        "<think>",
        "</think>",
        "\nHuman:",
        *'\n .|"?#',
    ]
)
REPLIES = st.lists(FRAGMENTS | st.text(max_size=5), max_size=25).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=150)


@seeded
@given(REPLIES, st.lists(st.text(max_size=6), max_size=4), st.text(max_size=20), st.booleans())
def test_any_text_gives_a_label_spans_or_nothing(reply, labels, question, truncated):
    answer = read_reply(reply, labels, question=question, truncated=truncated).answer
    assert answer is None or (answer in labels if labels else all(span.strip() for span in answer))


@seeded
@given(REPLIES.filter(lambda text: "think>" not in text), st.sampled_from(LABELS))
def test_neither_thinking_nor_a_later_turn_changes_the_reading(noise, label):
    reply = f"<think>{noise}</think>She is 17.\nAnswer: {label}\nHuman: {noise}"
    assert read_reply(reply, LABELS) == Reading(label, "She is 17.")


@cache
def recorded_rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@cache
def benchmark_rows(data, benchmark):
    files = {"sharc": "sharc/json/sharc_dev.json", "conditionalqa": "conditionalqa/v1_0/dev.json"}
    name = files.get(benchmark, f"boardgameqa/depth{benchmark[-1]}/valid.json")
    return json.loads((data / "benchmarks" / name).read_bytes())


@cache
def recorded_answer(data, file, index, with_question=True):
    benchmark = file.split(".")[0]
    row = benchmark_rows(data, benchmark)[index]
    question = row["question"] if "question" in row else row["example"].rpartition(". ")[2]
    reply = recorded_rows(data / "recorded" / file)[index]["output"]
    labels = () if benchmark == "conditionalqa" else LABELS
    return read_reply(reply, labels, question=question if with_question else "").answer


def recorded_answers(data, path):
    return [recorded_answer(data, path.name, index) for index in range(len(recorded_rows(path)))]


def kind_of(answer):
    kinds = {None: "unreadable", (): "unanswerable", ("yes",): "yes", ("no",): "no"}
    return answer if isinstance(answer, str) else kinds.get(answer, "span")


@pytest.mark.parametrize("with_question", [True, False])
def test_agrees_with_model_labelled_replies(reference_data, with_question):
    rows = list(
        csv.DictReader((Path(__file__).parents[1] / "data/reply_labels.csv").read_text().splitlines())
    )
    agreed = [
        kind_of(recorded_answer(reference_data, row["file"], int(row["index"]), with_question))
        == row["label"]
        for row in rows
    ]
    print(f"agrees on {sum(agreed)} of {len(agreed)}")
    assert len(agreed) >= 200
    assert mean(agreed) >= 0.97


def test_few_gpt_replies_are_unreadable(reference_data):
    runs = [recorded_answers(reference_data, path) for path in reference_data.glob("recorded/*.gpt-3.5.*")]
    print(f"{sum(run.count(None) for run in runs)} of {sum(map(len, runs))} unreadable")
    assert max(run.count(None) / len(run) for run in runs) <= 0.03


@pytest.mark.parametrize(("depth", "expected"), [(1, 68), (2, 45)])
def test_gpt_text_replies_score_what_they_say(reference_data, depth, expected):
    meanings = {"proved": "yes", "disproved": "no", "unknown": "unknown"}
    gold = [meanings[row["label"]] for row in benchmark_rows(reference_data, f"bgqa{depth}")]
    score = mean(
        score_answers(gold, recorded_answers(reference_data, path), LABELS)["macro_f1"]
        for path in reference_data.glob(f"recorded/bgqa{depth}.dev.gpt-3.5.text.*")
    )
    print(f"macro F1 at depth {depth}: {score:.1f}")
    assert score == pytest.approx(expected, abs=1.5)
