"""The steps of the policy program."""

from functools import partial

from ....models import estimate_tokens
from ....signatures import build_messages
from ....tasks import as_answer
from ...policy import AnswerForm, Draft, brief_for, pinned_for, settle, write_policy
from ._pipeline import Pipeline, Values


class PolicyPipeline(Pipeline):
    """Extracts a case's facts, and lets the document's policy decide. It also takes a record as `facts`.

    Adds the policy as `code`, and `facts`, `sources`, `missing`, `follow_up`, `decided_by` and `reason`.
    """

    own_inputs = ("facts",)

    def solve(self, problem: dict[str, str], further: Values) -> Values:
        normalise = partial(as_answer, task=self.task)
        form = AnswerForm(normalise, normalise(self.task.truth.get("unknown")))
        extract = partial(self._caller(further), "extract")
        made = settle(self._draft(problem), problem, further.get("facts"), form, extract)
        if "answer" in made.outputs:
            return made.outputs
        return made.outputs | self._answer(made.code, problem | further)

    def _draft(self, problem: dict[str, str]) -> Draft:
        options, document = self.saved["options"], problem["document"]
        if options["pinned"]:
            policy = pinned_for(options["pinned"], document, problem["question"])
            return Draft(policy.source, policy, ())
        stage = self.saved["stages"]["translate"]
        opening = build_messages(stage["instruction"], stage["demonstrations"], "")[:-1]
        context = self.context_tokens("translate")
        room = context and context - estimate_tokens(*(message["content"] for message in opening))
        brief = brief_for(document, options, self.task)
        return write_policy(document, brief, partial(self._caller({}), "translate"), room)

    def context_tokens(self, stage: str) -> int | None:
        """How many tokens a request and its reply may hold. If you override `complete`, override this too."""
        return self._model_of(stage).context_tokens
