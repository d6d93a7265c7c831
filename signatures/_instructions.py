"""What each prompt opens with.

An instruction says what to do, and an optimizer may rewrite it. A format says how to write the reply. The
adapter adds the format to whatever the instruction has become.
"""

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

# For the facts and question alone, once the rules have been translated.
CASE_FORMAT = (
    f"{_LAYOUTS['aligned']} Use the names of the inputs, and never guess a value. For the question, set the "
    'inputs that no sentence states to None, then write "question =" and the outcome that it asks about.'
)


def translation_format(task: Task, style: str) -> str:
    return f"{_LAYOUTS[style]} {_LANGUAGES[task.dialect]} Answer nothing."


def answer_instruction(task: Task) -> str:
    """The same words for text and for code, so that the two programs differ only in their input."""
    sentences = ["Answer the question from the rules and the facts."]
    if task.dialect == "logic":
        sentences.append(
            "A rule applies only if its conditions are known to hold. In a conflict, the preferred rule wins."
        )
    if unknown := task.truth.get("unknown"):
        sentences.append(f"If they do not settle it, the answer is {unknown}.")
    return " ".join(sentences)
