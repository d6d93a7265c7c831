"""Replies as servers really pass them on: marked up, in fields, with thinking and control tokens."""

import pytest

from code_prompting.replies.text import without_thinking
from code_prompting.signatures import read_reply

LABELS = ("yes", "no", "unknown")


@pytest.mark.parametrize(
    "denial",
    ["**not**", "*not*", "_not_", "__NOT__", "***not***", "`not`", '"not"', "<b>not</b>", r"\textbf{not}",
     '<span class="red">not</span>', "<u><i>not</i></u>", "not&nbsp;", "n\u200bot", "¬"],
)  # fmt: skip
@pytest.mark.parametrize("reply", ["Answer: {} insured", "So the boat is {} insured.", "{} insured"])
@pytest.mark.parametrize("labels", [("insured", "not insured"), ("insured", "uninsured")])
def test_markup_does_not_hide_a_denial(denial, reply, labels):
    assert read_reply(reply.format(denial), labels, question="Is the boat insured?").answer == labels[1]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Answer: ~~yes~~ no", "no"),
        ("Answer: <del>yes</del> no", "no"),
        ("Answer: <s>yes</s> no", "no"),
        ("<p><b>Answer</b>: <i>yes</i></p>", "yes"),
        ("**Answer**\nno", "no"),
        ("You do _not_ qualify.", "no"),
        ("So you do **not\nqualify**.", "no"),
        ("if adult:\n    qualifies = True\nelse:\n    qualifies = False", None),
        ("qualifies: false", "no"),
        ("- **Qualifies:** yes", "yes"),
        ("Qualifies: ❌", "no"),
        ("Qualifies: unknown", "unknown"),
        ("Ineligible: false", "yes"),
        ("Entitled - no", "no"),
        ("| Eligible | No |", "no"),
        ("<eligible>false</eligible>", "no"),
        ('{"reason": "too young", "is_eligible": false}', "no"),
        ('{\n  "eligible": false,\n  "resident": true\n}', "no"),
        ("Eligible: no\nResident: yes", "no"),
        ("Answer: eligible: false", "no"),
    ],
)
def test_reads_styled_answers_and_fields(reply, answer):
    assert read_reply(reply, LABELS, question="Do I qualify?").answer == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Granted: no", "refused"),
        ("Granted? No.", "refused"),
        ("Granted:\nNo", "refused"),
        ("Granted (N)", "refused"),
        ("Granted: refused", "refused"),
        ("Granted: 1.5 years", "granted"),
        ("granted = False", "refused"),
        ("is_granted = False", "refused"),
        ("Refused: false", "granted"),
        ("Visa granted: **No**", "refused"),
        ('{"granted": false}', "refused"),
        ("Decision: granted: no", "refused"),
        ("Granted: yes\nRefused: no", "granted"),
        ("Granted: no further papers are needed.", "granted"),
        ("Granted: unknown", None),
    ],
)
def test_a_field_named_after_a_label_says_whether_that_label_holds(reply, answer):
    assert read_reply(reply, ("granted", "refused"), question="Is the visa granted?").answer == answer


def test_a_denial_may_use_another_prefix_than_the_label():
    assert read_reply("Answer: **un**insured", ("insured", "not insured")).answer == "not insured"


def test_a_denial_may_be_joined_by_an_underscore():
    assert read_reply("Answer: not_insured", LABELS, question="Am I insured?").answer == "no"


def test_a_star_in_a_label_is_not_markup():
    assert [read_reply(f"Answer: {grade}", ("A*", "A")).answer for grade in ("A*", "**A**")] == ["A*", "A"]


THINKING = [
    ("<think>", "</think>"),
    ("<Thought>", "</Thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("analysis", "assistantfinal"),
]


@pytest.mark.parametrize(("opens", "closes"), THINKING)
def test_thinking_is_dropped_even_with_one_end_missing(opens, closes):
    thought = "Answer: yes\nOr is it?"
    assert without_thinking(f"{opens}{thought}{closes}No.") == "No."
    assert without_thinking(f"{thought}{closes}No.") == "No."
    assert read_reply(f"{opens}{thought}", LABELS, truncated=True).answer is None


@pytest.mark.parametrize(
    "template",
    [
        "<|im_start|>assistant\n{}<|im_end|>\n<|im_start|>user\nAnswer: yes",
        "<|start_header_id|>assistant<|end_header_id|>\n\n{}<|eot_id|>Answer: yes",
        "<start_of_turn>model\n{}<end_of_turn>Answer: yes",
        "<｜Assistant｜>{}<｜end▁of▁sentence｜>Answer: yes",
        "<|assistant|>\n<think>Hm.</think>{}<|user|>Answer: yes",
        "<s> {}</s>",
        "{}<pad><pad><eos>",
        "<|begin_of_box|>{}<|end_of_box|>",
    ],
)
def test_control_tokens_are_dropped(template):
    assert without_thinking(template.format("Answer: no")).strip() == "Answer: no"
    assert read_reply(template.format("Answer: 12"), answers="number").answer == "12"


def test_a_turn_put_in_the_users_mouth_is_no_answer():
    assert read_reply("<|im_start|>user\nAnswer: yes", LABELS).answer is None


def test_code_is_left_as_it_is():
    code = "analysis = notes[thought] | flags\nif age <limit or reasoning> 2:\n    model = 1\n"
    assert without_thinking(code) == code
