"""Plant one slip at a time in sound policies, and count those that `review` catches, proves and names.

Usage: python benchmarks/planted_slips.py [--add POLICY DOCUMENT CASES]... [--only-added] [--each 8]

DOCUMENT may be a folder. CASES holds facts, or is "-" for the cases that `review` proposes for the sound
policy. The sound policy decides every case in place of a person.

- Versions: what `--against` says with no table. A witness counts if the two policies really differ on it. A
  "same" is false if they differ on any of the cases.
- Named: of the slips that make a case disagree, those whose line is among the first three suspects, with no
  document. Where a rule was dropped, that is the line which now stands in its place.
- Found: of the slips that change an outcome, those that give a new finding against the document.
"""

import argparse
import ast
import csv
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from code_prompting.documents.reading import documents_in, read_document
from code_prompting.policies import CaseTable, FactError, Policy, PolicyError, load_policy
from code_prompting.policies.cells import json_value
from code_prompting.review import Rule, review_policy
from code_prompting.review.agreement import compare_cases
from code_prompting.review.alternatives import find_suspects
from code_prompting.review.document import Document
from code_prompting.review.findings import unused_names
from code_prompting.review.outline import Outline
from code_prompting.review.quotations import Coverage
from code_prompting.review.versions import Versions

EXAMPLES = Path(__file__).parents[1] / "examples"
SWAPPED = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
COLUMNS = ("slips", "witness", "same", "false same", "unknown", "found", "disagree", "named")


@dataclass(frozen=True)
class Subject:
    group: str
    policy: Policy
    document: str | dict[str, str]
    cases: str | Path | None


def own_subjects() -> Iterator[Subject]:
    folder = EXAMPLES / "relocation"
    policy, document = load_policy(folder / "relocation.policy"), read_document(folder / "relocation.md")
    yield Subject("relocation", policy, document, folder / "cases.csv")
    with (files("code_prompting.tasks") / "data" / "example.csv").open(encoding="utf-8") as rows:
        documents = {row["id"].partition("-")[0]: row["document"] for row in csv.DictReader(rows)}
    for path in sorted((EXAMPLES / "example-task").glob("*.policy")):
        yield Subject("example-task", load_policy(path), documents[path.stem], None)


def replaced(source: str, node: ast.expr, text: str) -> str:
    lines = source.encode().split(b"\n")  # A node's columns count bytes.
    before, after = (
        lines[node.lineno - 1][: node.col_offset],
        lines[node.end_lineno - 1][node.end_col_offset :],
    )
    return b"\n".join(
        [*lines[: node.lineno - 1], before + text.encode() + after, *lines[node.end_lineno :]]
    ).decode()


def slips_in(source: str, chance: random.Random) -> Iterator[tuple[str, int, str]]:
    """The kind, the line and the slipped source. Quotations are left as they are, unless their rule goes."""
    lines = source.split("\n")
    rules = (part for part in ast.parse(source).body if not isinstance(part, ast.ClassDef))
    for node in (node for part in rules for node in ast.walk(part)):
        if isinstance(node, ast.Constant) and type(node.value) in (int, float) and node.value:
            step = max(1, round(node.value / 10)) if isinstance(node.value, int) else node.value / 10
            number = round(node.value + chance.choice((-step, step)), 4)
            yield "number", node.lineno, replaced(source, node, str(number))
        elif isinstance(node, ast.Compare):
            for at, sign in enumerate(node.ops):
                if type(sign) in SWAPPED:
                    signs = [*node.ops[:at], SWAPPED[type(sign)](), *node.ops[at + 1 :]]
                    slipped = ast.Compare(node.left, signs, node.comparators)
                    yield "< for <=", node.lineno, replaced(source, node, ast.unparse(slipped))
        elif isinstance(node, ast.BoolOp):
            slipped = ast.BoolOp(SWAPPED[type(node.op)](), node.values)
            yield "and for or", node.lineno, replaced(source, node, f"({ast.unparse(slipped)})")
            kept = list(node.values)
            kept.pop(chance.randrange(len(kept)))
            slipped = ast.BoolOp(node.op, kept)
            yield "dropped condition", node.lineno, replaced(source, node, f"({ast.unparse(slipped)})")
        elif isinstance(node, ast.If) and not node.orelse:
            start = node.lineno - 1
            while lines[start - 1].lstrip().startswith("#"):
                start -= 1
            rest = [*lines[:start], *lines[node.end_lineno :]]
            following = (at for at in range(start, len(rest)) if rest[at].strip()[:1] not in "#")
            yield "dropped rule", next(following, start) + 1, "\n".join(rest)
        elif isinstance(node, ast.Dict) and len(node.keys) > 1:
            for key in node.keys:
                rows = [(k, v) for k, v in zip(node.keys, node.values, strict=True) if k is not key]
                text = ", ".join(f"{ast.unparse(k)}: {ast.unparse(v)}" for k, v in rows)
                yield "dropped table row", node.lineno, replaced(source, node, f"{{{text}}}")
        elif isinstance(node, ast.List) and len(node.elts) > 1:
            for item in node.elts:
                slipped = ast.List([other for other in node.elts if other is not item])
                yield "dropped table row", node.lineno, replaced(source, node, ast.unparse(slipped))


def planted(subject: Subject, each: int, seed: int) -> Iterator[tuple[str, int, Policy]]:
    """Up to `each` slips of each kind. One that the checker refuses never gets as far as a review."""
    chance = random.Random(f"{seed} {subject.policy.digest}")
    slips, taken = list(slips_in(subject.policy.source, chance)), Counter()
    for kind, line, source in chance.sample(slips, len(slips)):
        if taken[kind] < each:
            try:
                yield kind, line, Policy(source)
            except PolicyError:
                continue
            taken[kind] += 1


def outcomes(policy: Policy, facts: dict) -> dict:
    try:
        decision = policy.decide(facts, explain=False)
    except FactError:
        return {}
    given = {name: json_value(value) for name, value in decision.outcomes.items()}
    return given | {
        name: "undecided" if why.kind == "undecided" else "" for name, why in decision.open.items()
    }


def measure(subject: Subject, each: int, seed: int, most_rows: int) -> Iterator[tuple[str, Counter]]:
    policy, sound = subject.policy, review_policy(subject.policy, document=subject.document)
    print(f"{subject.group}, sound: {dict(Counter(finding.kind for finding in sound.findings))}", flush=True)
    facts = [row.facts for row in CaseTable(subject.cases, policy)] if subject.cases else []
    facts = facts[:most_rows] or sound.proposed_cases()[:most_rows]
    rows = [row | outcomes(policy, row) for row in facts]
    known = document_findings(Outline(policy), subject)
    for kind, line, slipped in planted(subject, each, seed):
        # The parts of a review are called alone, so that each slip does not pay for the others' proofs.
        outline = Outline(slipped)
        difference = Versions(Outline(policy), outline).result({})
        agreement = compare_cases(outline, CaseTable(rows, slipped))
        suspects = find_suspects(outline, agreement.cases, set())
        witnesses = [witness["facts"] for witness in difference.witnesses]
        differing = [
            case for case in (*witnesses, *facts) if outcomes(policy, case) != outcomes(slipped, case)
        ]
        has_witness, is_same = any(case in differing for case in witnesses), difference.equivalence == "same"
        marks = {
            "slips": True,
            "witness": has_witness,
            "same": is_same,
            "false same": is_same and bool(differing),
            "unknown": not has_witness and not is_same,
            "found": not is_same and bool(document_findings(outline, subject) - known),
            "disagree": agreement.counts["disagree"] > 0,
            "named": any(is_at(suspect.rule, line, slipped) for suspect in suspects[:3]),
        }
        print(
            f"  {kind} at line {line}: {', '.join(name for name in COLUMNS[1:] if marks[name])}", flush=True
        )
        yield kind, Counter({name: int(holds) for name, holds in marks.items()})


def document_findings(outline: Outline, subject: Subject) -> set[str]:
    found = (*unused_names(outline), *Coverage(outline, Document(subject.document)).findings())
    return {finding.message for finding in found}


def is_at(rule: Rule, line: int, policy: Policy) -> bool:
    """A rule shows an `if` together with the line under it."""
    return rule.line == line or (
        rule.line == line - 1 and policy.source.split("\n")[line - 1].strip() in rule.code
    )


def print_table(title: str, tallies: dict[str, Counter]) -> None:
    print(f"\n| {title} | {' | '.join(COLUMNS)} |\n|{'---|' * (1 + len(COLUMNS))}")
    for name, tally in (*tallies.items(), ("all", sum(tallies.values(), Counter()))):
        print(f"| {name} | {' | '.join(str(tally[column]) for column in COLUMNS)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--add", nargs=3, action="append", default=[], metavar=("POLICY", "DOCUMENT", "CASES")
    )
    parser.add_argument("--only-added", action="store_true", help="leave out the policies in examples/")
    parser.add_argument("--each", type=int, default=8, help="the most slips of one kind in one policy")
    parser.add_argument("--rows", type=int, default=100, help="the most cases for one policy")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    subjects = [] if options.only_added else list(own_subjects())
    for policy, document, cases in options.add:
        texts = {file.name: read_document(file) for file in documents_in(document)}
        subjects.append(
            Subject(Path(document).parent.name, load_policy(policy), texts, None if cases == "-" else cases)
        )
    by_kind, by_policy = defaultdict(Counter), defaultdict(Counter)
    for subject in subjects:
        for kind, marks in measure(subject, options.each, options.seed, options.rows):
            by_kind[kind] += marks
            by_policy[subject.group] += marks
    print_table("slip", by_kind)
    print_table("policy", by_policy)


if __name__ == "__main__":
    main()
