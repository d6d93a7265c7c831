"""Text in which each sentence is followed by its atomic statements: simpler, like code, but with no code."""

from ...programs import atomizer, lay_out_text, problem_parts
from ._ablation import Ablation, Case


def _with_statements(case: Case) -> str:
    parts = problem_parts(**case.problem.inputs())
    for name, sentences in parts.items():
        if name != "question":
            # A sentence that is atomic already is not said twice.
            parts[name] = [line for s in sentences for line in dict.fromkeys([s, *case.rewrite(s)])]
    return lay_out_text(parts)


ATOMIC = Ablation(name="atomic", change=_with_statements, rewriter=atomizer, uses_code=False)
