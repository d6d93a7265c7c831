"""The instruction that opens each prompt."""

from ..tasks import Task

_LANGUAGES = {
    "policy": (
        "Use simple Python: snake_case variables for facts and if blocks for conditions, with no loops or "
        "functions. Set only the facts that are stated."
    ),
    "logic": (
        "Write facts as predicates, rules as named implications, and preferences with >. Use one name for "
        "one relation throughout."
    ),
}
_LAYOUTS = {
    "aligned": "For each numbered sentence, write its number and its code, or pass if it needs none.",
    "rewrite": "Copy every sentence unchanged as a comment, and write its code under it.",
}


def translation_instruction(task: Task, style: str) -> str:
    return (
        f"Translate the text into pseudo-code. {_LAYOUTS[style]} {_LANGUAGES[task.dialect]} Answer nothing."
    )


def case_instruction() -> str:
    """For the facts and question alone, once the rules have been translated."""
    return (
        f"Translate the text into pseudo-code. {_LAYOUTS['aligned']} Use the names of the inputs, and never "
        "guess a value. For the question, set the inputs that no sentence states to None, then write "
        '"question =" and the outcome that it asks about.'
    )


def answer_instruction(task: Task, *, reasoning: bool) -> str:
    """The same words for text and for code, so that the two programs differ only in their input."""
    sentences = ["Answer the question from the rules and the facts."]
    if task.dialect == "logic":
        sentences.append(
            "A rule applies only if its conditions are known to hold. In a conflict, the preferred rule wins."
        )
    if unknown := task.truth.get("unknown"):
        sentences.append(f"If they do not settle it, the answer is {unknown}.")
    sentences.append("Reason briefly, then end with the line" if reasoning else "Reply only with the line")
    if task.labels:
        sentences.append(" or ".join(f'"Answer: {label}"' for label in task.labels) + ".")
    else:
        sentences.append(
            '"Answer: yes", "Answer: no", "Answer: unanswerable", or "Answer:" and a short phrase copied '
            'from the rules. Put " | " between several answers.'
        )
    return " ".join(sentences)
