"""Something in a policy or its document that a person should look at."""

from dataclasses import dataclass

# Each kind with its heading, in the order of the report: likely mistakes first.
HEADINGS = {
    "changed_quotation": "Quotations that the document does not hold",
    "figure_not_in_document": "Figures in the code that the document lacks",
    "boundary": "Limits that differ from the document's words",
    "and_or": "Conditions joined differently in the document",
    "table_gap": "Tables with a row missing",
    "unreachable": "Code that no case can reach",
    "unused": "Declared and never used",
    "figure_not_in_code": "Figures in the document that the code lacks",
    "unquoted": "Rules in the document that are quoted nowhere",
    "fitted": "Changes fitted to decided cases",
    "assumed": "Assumptions",
    "undecided": "Cases that the policy leaves undecided",
}
# The kinds in which the code contradicts the document.
CONTRADICTIONS = ("changed_quotation", "figure_not_in_document", "boundary", "and_or")
# The kinds that the policy declares itself, in a comment or with `undecided`.
OPEN_READINGS = ("fitted", "assumed", "undecided")


@dataclass(frozen=True)
class Finding:
    """Something that a person should look at.

    Attributes:
        kind: What was found, such as `assumed` or `figure_not_in_document`. The manual lists the kinds.
        line: Its line, counted from 1.
        message: What was found, in words. Further lines of the message list sentences of the document.
        file: Whether `line` is a line of the `policy` or of the `document`.
    """

    kind: str
    line: int
    message: str
    file: str = "policy"
