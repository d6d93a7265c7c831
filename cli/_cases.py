"""What `ask` and `serve` decide single cases with: a policy, a program that reads prose, and an order."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..support import InputError
from ._inputs import Flags, is_policy_file, policy_program_from, program_from
from ._running import calling_models
from ._terminal import warn

if TYPE_CHECKING:
    from ..policies import Policy
    from ..programs import Program


class Decider(NamedTuple):
    """There is no `policy` if a saved program is of another kind, and no `program` if no prose is read."""

    policy: Policy | None
    program: Program | None
    document: str = ""


def decider_from(path: str, flags: Flags, reads_prose: bool) -> Decider:
    if not is_policy_file(path):
        return _saved_decider(path, flags)
    from ..policies import load_policy

    for name, flag in (("document", "--document"), ("policy", "--policy"), ("saved_class", "--class")):
        if flags[name]:
            raise InputError(f"{flag} is for a saved program, and {path} is a policy. Leave it out.")
    policy = load_policy(path)
    return Decider(policy, policy_program_from(policy, flags) if reads_prose else None)


def _saved_decider(path: str, flags: Flags) -> Decider:
    from ..programs import PolicyProgram
    from ..tasks import read_document

    program = program_from(path, flags)
    is_policy_program = isinstance(program, PolicyProgram)
    if not flags["document"] and not (is_policy_program and len(program.options["pinned"]) == 1):
        raise InputError(f"{path} needs the rules that it is to apply. Give them with --document.")
    document = read_document(flags["document"]) if flags["document"] else ""
    if not isinstance(program, PolicyProgram):
        return Decider(None, program, document)
    with calling_models(flags):
        draft = program.draft_for(document, flags["question"] or "")
    if draft.policy is None:
        raise InputError(
            f"The document could not be made a sound policy. {draft.faults[0]} Write one with `translate`, "
            "mend it, and give it with --policy."
        )
    if not program.options["pinned"]:
        warn("No person has reviewed this translation. Write it with `translate`, and give it with --policy.")
    return Decider(draft.policy, program, document)


def order_from(policy: Policy | None, table: str | None) -> tuple[str, ...]:
    """The order of questions, learnt from the table that `--cases` names."""
    if not table:
        return ()
    from ..policies import learn_order
    from ..tasks import open_rows, with_plain_values

    if policy is None:
        raise InputError("Only a policy has questions to put in order. Leave out --cases.")
    rows = open_rows(table, expected=[fact.name for fact in policy.facts])
    order = learn_order(
        policy, (cells for row, cells in with_plain_values(rows, policy.holds_values) if not row.fault)
    )
    if not order:
        names = ", ".join(fact.name for fact in policy.facts[:20])
        raise InputError(f"No row of {table} has facts that settle a case. Name its columns {names}.")
    return order
