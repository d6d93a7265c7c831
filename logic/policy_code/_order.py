"""Which rule wins when several set one name. Prose has no fixed order, so readings may differ."""

from collections.abc import Iterator
from dataclasses import replace

from ._parse import PolicyClause
from ._terms import constant_term


def policy_readings(clauses: list[PolicyClause]) -> Iterator[list[PolicyClause]]:
    """Each reasonable order of one name's clauses; within an order, the last that applies wins.

    A rule that covers every case would erase the rules before it, which no author means, so its
    catch-all goes first. Two such rules may be alternatives or joint requirements: each gets a reading.
    """
    guarded = {clause.guards for clause in clauses}
    general = {clause.rule: clause for clause in clauses if _is_catch_all(clause, guarded)}
    if len(general) > 1 and clauses[0].is_constant:  # Only a starting value.
        clauses = clauses[1:]
        general = {rule: clause for rule, clause in general.items() if rule >= clauses[0].rule}
    for catch_all in general.values() or [None]:
        rivals = general.keys() - {catch_all and catch_all.rule}
        written = [clause for clause in clauses if clause is not catch_all and clause.rule not in rivals]
        start = [replace(catch_all, guards=())] if catch_all else []
        exceptions = [clause for clause in written if _is_early_exception(clause, written)]
        yield start + [clause for clause in written if clause not in exceptions] + exceptions
        # Ahead of a general rule, a refusal can only be an exception to it. Elsewhere it may be overridden.
        if exceptions and not (catch_all and catch_all.rule > exceptions[-1].rule):
            yield start + written


def _is_catch_all(clause: PolicyClause, guarded: set[tuple]) -> bool:
    """An unconditional assignment, or the `else` of an `if` whose other branches all set the name too."""
    return clause.name not in clause.reads and all(
        guard.operator == "else" and (*clause.guards[:index], *guard.operands) in guarded
        for index, guard in enumerate(clause.guards)
    )


def _is_early_exception(clause: PolicyClause, clauses: list[PolicyClause]) -> bool:
    """A refusal that comes before grants, none of which takes its conditions into account."""
    refusal = constant_term(False)
    if clause.value != refusal or any(guard.operator == "else" for guard in clause.guards[-1:]):
        return False
    grants = [other for other in clauses if other.rule > clause.rule and other.value != refusal]
    return bool(grants) and not any(clause.reads <= grant.reads for grant in grants)
