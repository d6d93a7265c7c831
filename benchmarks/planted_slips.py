"""Plant one slip at a time in sound policies, and count those that `review` catches.

Usage: python benchmarks/planted_slips.py [--add POLICY DOCUMENT CASES]... [--each 8] [--seed 0] [--missed]

The policies in examples/ are always used. A slip is caught by the findings if there is one that the sound
policy lacks, and by cases if one disagrees that did not. The cases are those of the table, and then also
those that `review` proposes for the slipped policy, which the sound policy decides in place of a person.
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

from code_prompting.policies import Policy, PolicyError, json_value, load_policy
from code_prompting.review import Review, review_policy
from code_prompting.tasks import read_document

EXAMPLES = Path(__file__).parents[1] / "examples"
SWAPPED = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.And: ast.Or,
    ast.Or: ast.And,
}
STAGES = ("findings", "+ table", "+ proposed")


@dataclass(frozen=True)
class Subject:
    group: str
    policy: Policy
    document: str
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
    for node in ast.walk(ast.parse(source)):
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
            yield "dropped rule", node.lineno, "\n".join([*lines[:start], *lines[node.end_lineno :]])
        elif isinstance(node, ast.Dict) and len(node.keys) > 1:
            for at, key in enumerate(node.keys):
                rows = [(k, v) for k, v in zip(node.keys, node.values, strict=True) if k is not key]
                text = ", ".join(f"{ast.unparse(k)}: {ast.unparse(v)}" for k, v in rows)
                yield "dropped table row", node.keys[at].lineno, replaced(source, node, f"{{{text}}}")
        elif isinstance(node, ast.List) and len(node.elts) > 1:
            for item in node.elts:
                slipped = ast.List([other for other in node.elts if other is not item])
                yield "dropped table row", item.lineno, replaced(source, node, ast.unparse(slipped))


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


def disagreements(review: Review) -> set[tuple[str, int]]:
    groups = review.agreement.groups if review.agreement else ()
    return {(group.outcome, row) for group in groups if group.status == "disagree" for row in group.rows}


def stage_caught(subject: Subject, sound: Review, slipped: Policy) -> str | None:
    """The first of `STAGES` that catches the slip, "missed", or None if it changes no outcome that we try."""
    review = review_policy(slipped, document=subject.document, cases=subject.cases)
    known = {(finding.kind, finding.message) for finding in sound.findings}
    by_table = bool(disagreements(review) - disagreements(sound))
    if not by_table and not review_policy(slipped, against=subject.policy).difference.groups:
        return None
    if any((finding.kind, finding.message) not in known for finding in review.findings):
        return "findings"
    if by_table:
        return "+ table"
    rows = [row | decided_by(subject.policy, row) for row in review.proposed_cases()]
    return "+ proposed" if rows and disagreements(review_policy(slipped, cases=rows)) else "missed"


def decided_by(policy: Policy, row: dict) -> dict:
    decision = policy.decide(row, explain=False)
    undecided = {name: "undecided" for name, why in decision.open.items() if why.kind == "undecided"}
    return {
        name: "" if value is None else json_value(value) for name, value in decision.outcomes.items()
    } | undecided


def print_table(title: str, tallies: dict[str, Counter]) -> None:
    print(f"\n| {title} | slips | {' | '.join(STAGES)} | no effect found |\n|---|---|---|---|---|---|")
    for name, tally in (*tallies.items(), ("all", sum(tallies.values(), Counter()))):
        total = tally.total() - tally[None]
        caught = (sum(tally[stage] for stage in STAGES[: at + 1]) for at in range(len(STAGES)))
        shares = " | ".join(f"{count} ({count / max(total, 1):.1%})" for count in caught)
        print(f"| {name} | {total} | {shares} | {tally[None]} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--add", nargs=3, action="append", default=[], metavar=("POLICY", "DOCUMENT", "CASES")
    )
    parser.add_argument("--each", type=int, default=8, help="the most slips of one kind in one policy")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--missed", action="store_true", help="list the slips that the findings miss")
    options = parser.parse_args()
    added = (Subject(Path(p).stem, load_policy(p), read_document(d), cases) for p, d, cases in options.add)
    by_kind, by_policy = defaultdict(Counter), defaultdict(Counter)
    for subject in (*own_subjects(), *added):
        sound = review_policy(subject.policy, document=subject.document, cases=subject.cases)
        kinds = dict(Counter(finding.kind for finding in sound.findings))
        print(
            f"{Path(subject.policy.name).name}: {len(sound.findings)} findings when sound {kinds}", flush=True
        )
        for kind, line, slipped in planted(subject, options.each, options.seed):
            stage = stage_caught(subject, sound, slipped)
            by_kind[kind][stage] += 1
            by_policy[subject.group][stage] += 1
            if options.missed and stage != "findings":
                new = [text for text in slipped.source.split("\n") if text not in subject.policy.source]
                print(f"  {stage or 'no effect'}: {kind} at line {line}: {' '.join(new).strip()[:150]}")
    print_table("slip", by_kind)
    print_table("policy", by_policy)


if __name__ == "__main__":
    main()
