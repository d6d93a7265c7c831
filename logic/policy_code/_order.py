"""Decide which rule wins when several set one name. A document's order does not always tell."""

from collections.abc import Iterator
from dataclasses import replace

from ._parse import PolicyClause
from ._terms import constant_term


def policy_readings(clauses: list[PolicyClause]) -> Iterator[list[PolicyClause]]:
    """Yield each reasonable order of one name's clauses. Within an order, the last that applies wins.

    Run as written, a later `if ... else` would erase every earlier rule, which no author means. So its
    `else` is moved to the front, as the default. Two such complete rules may be alternatives or joint
    requirements, so each gets a reading of its own.
    """
    guarded = {clause.guards for clause in clauses}
    general = {clause.rule: clause for clause in clauses if _is_catch_all(clause, guarded)}
    if len(general) > 1 and clauses[0].is_constant:  # An opening `x = False` is only a default.
        clauses = clauses[1:]
        general = {rule: clause for rule, clause in general.items() if rule >= clauses[0].rule}
    for catch_all in general.values() or [None]:
        rivals = general.keys() - {catch_all and catch_all.rule}
        written = [clause for clause in clauses if clause is not catch_all and clause.rule not in rivals]
        start = [replace(catch_all, guards=())] if catch_all else []
        exceptions = [clause for clause in written if _is_early_exception(clause, written)]
        yield start + [clause for clause in written if clause not in exceptions] + exceptions
        # A refusal before a complete rule is an exception to it. Otherwise a later grant may override it.
        if exceptions and not (catch_all and catch_all.rule > exceptions[-1].rule):
            yield start + written


def _is_catch_all(clause: PolicyClause, guarded: set[tuple]) -> bool:
    """An unconditional assignment, or the `else` of an `if` whose other branches all set the name too."""
    return clause.name not in clause.reads and all(
        guard.operator == "else" and (*clause.guards[:index], *guard.operands) in guarded
        for index, guard in enumerate(clause.guards)
    )


def _is_early_exception(clause: PolicyClause, clauses: list[PolicyClause]) -> bool:
    """Whether this sets False before other rules set True, and none of those tests its conditions."""
    refusal = constant_term(False)
    if clause.value != refusal or any(guard.operator == "else" for guard in clause.guards[-1:]):
        return False
    grants = [other for other in clauses if other.rule > clause.rule and other.value != refusal]
    return bool(grants) and not any(clause.reads <= grant.reads for grant in grants)
