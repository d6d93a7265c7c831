"""Have a model write a policy from a document, propose a change to one, or translate its words."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any

import dspy
from babel.messages import Catalog
from babel.messages.pofile import read_po, write_po

from ..models import estimate_tokens
from ..policies import Policy
from ..policies.catalogues import catalogue_path, read_catalogue, texts_of
from ..policies.source import Edit, edited
from ..replies.text import without_thinking
from ..signatures import PlainAdapter
from ..signatures.policy import PHRASES_FORMAT, REPAIR_FORMAT, RepairPolicy, TranslatePhrases
from ..support import InputError
from ..translator.books import write_book
from ..translator.writing import Translator, brief_from_rows
from .policy import writing_stage
from .stage import Stage

_MOST_TRIES, _REPAIR_TOKENS = 3, 4096
_EDIT = re.compile(r"^<{5,}.*\n((?:.*\n)*?)={5,} *\n((?:.*\n)*?)>{5,}", re.MULTILINE)
_EDIT_START = re.compile(r"^(?:<{5,}|```)", re.MULTILINE)
_PHRASES_A_CALL = 40
_NUMBERED, _PLACE = re.compile(r"^ *(\d{1,3})[.)] +(.*\S)", re.MULTILINE), re.compile(r"\{[^{}]*\}|[{}]")
_DRAFTED = "# A model drafted this translation. Have it reviewed before people rely on it."
_NO_REPLY = {
    "overflow": "The document and the policy do not fit the model's context. Use a model with a larger one.",
    "truncated": "The reply was cut off. Raise --max-tokens.",
}


class PolicyWriter(dspy.Module):
    """`Translate(document -> policy)`, with the checker's errors fed back for up to three repairs.

    A document that does not fit the model is translated in parts. The prediction holds the `policy`, which
    is None unless its `source` is sound; the `faults` that are left; a `status`, which is "ok", or "unfit" if
    the policy cannot decide the `cases`; and the counts of `parts` and `repairs`.

    Args:
        model: A `Model` or a `dspy.LM`. By default, the one that DSPy is configured with.
        max_tokens: The highest cap on a reply. By default it is the model's own limit.

    Example:
        >>> written = "class Case:\\n  age: int\\ndef is_free(c: Case) -> bool:\\n  return c.age > 60"
        >>> writer = PolicyWriter(dspy.utils.DummyLM([{"policy": written}]))
        >>> writer(document="Over-60s swim free.").policy.decide({"age": 64}).outcomes
        {'is_free': True}
    """

    def __init__(self, model: Any = None, *, max_tokens: int | None = None) -> None:
        super().__init__()
        self.translate, self.max_tokens = writing_stage(lm=model), max_tokens

    def forward(
        self,
        *,
        document: str | Mapping[str, str],
        questions: Sequence[str] = (),
        cases: Iterable[Mapping[str, Any]] = (),
        notes: Sequence[str] = (),
        book: Mapping[str, str] | None = None,
    ) -> dspy.Prediction:
        """Translate `document`.

        Args:
            document: The text of the rules. Several texts, by their names, give a book, and the prediction
                then holds its `files` too.
            questions: The outcomes to write, as questions or as names. By default the model chooses.
            cases: Records of facts, or of a `scenario`. The model is shown their fields and distinct values,
                and no whole record.
            notes: What the document does not say, such as the meaning of a column.
            book: The `files` of a book to which the documents are added. A document replaces only the file
                of its own name.
        """
        brief = replace(brief_from_rows(cases), questions=questions, notes=notes)
        translator = Translator(self.translate, brief, self.max_tokens)
        if isinstance(document, str):
            return dspy.Prediction(**vars(translator.write(document)))
        written, draft = write_book(document, book or {}, translator)
        return dspy.Prediction(**vars(draft), files=written)


class PolicyRepairer(dspy.Module):
    """`Repair(document, policy, problem -> edits)`, with mistakes in the edits fed back twice at most.

    The prediction holds the `edits`, which are empty unless they give a sound policy; the model's `reason`
    and its `question` for the reader; and the `faults` that are left. `review.propose_repairs` chooses the
    problems, and tests what comes back.

    Args:
        model: A `Model` or a `dspy.LM`. By default, the one that DSPy is configured with.
        max_tokens: The cap on a reply.

    Example:
        >>> policy = Policy("class Case:\\n  age: int\\ndef is_free(c: Case) -> bool:\\n  return c.age > 60")
        >>> edit = "<<<<<<< OLD\\n  return c.age > 60\\n=======\\n  return c.age > 65\\n>>>>>>> NEW"
        >>> repairer = PolicyRepairer(dspy.utils.DummyLM([{"changes": edit}]))
        >>> repairer(policy=policy, problem="The age is now 65.").edits[0].new
        ('  return c.age > 65',)
    """

    def __init__(self, model: Any = None, *, max_tokens: int | None = None) -> None:
        super().__init__()
        adapter, cap = PlainAdapter(reply_format=REPAIR_FORMAT, sections=True), max_tokens or _REPAIR_TOKENS
        self.repair = Stage(RepairPolicy, adapter, translates=True, max_tokens=cap, lm=model)

    def forward(
        self,
        *,
        policy: Policy,
        problem: str,
        document: str | None = None,
        check: Callable[[Policy], Sequence[str]] = lambda _: (),
    ) -> dspy.Prediction:
        """Propose edits to `policy`.

        Args:
            policy: The policy to change.
            problem: What is wrong with it, in words.
            document: The text of the rules, if it is at hand.
            check: Lists what is still wrong with a changed policy, in words that the model is shown.
        """
        inputs = {"document": document or "It is not at hand.", "policy": policy.source, "problem": problem}
        best, feedback = None, {}
        for _ in range(_MOST_TRIES):
            result = self.repair(**inputs, **feedback)
            if result.status != "ok":
                fault = _NO_REPLY.get(result.status, f"The reply was {result.status}.")
                return best or dspy.Prediction(edits=(), reason="", question="", faults=(fault,))
            reply = without_thinking(result.changes).replace("\r\n", "\n")
            latest = _tried(reply, policy, check)
            best = latest if latest.edits or not (best and best.edits) else best
            if not latest.faults:
                break
            feedback = {"last_reply": reply, "mistakes": list(latest.faults)}
        assert best
        return best


def _tried(reply: str, policy: Policy, check: Callable[[Policy], Sequence[str]]) -> dspy.Prediction:
    written = (Edit(tuple(old.splitlines()), tuple(new.splitlines())) for old, new in _EDIT.findall(reply))
    edits = tuple(edit for edit in written if edit.old != edit.new)
    reason, question = _labelled("Reason", reply), _labelled("Question", reply)
    if not edits:
        is_answer = (reason or question) and not _EDIT_START.search(reply)
        faults = [] if is_answer else ["The reply has no edit between <<<<<<< OLD and >>>>>>> NEW."]
    else:
        try:
            faults = check(Policy(edited(policy.source, edits), "The changed policy"))
        except InputError as error:
            edits, faults = (), [str(error)]
    return dspy.Prediction(edits=edits, reason=reason, question=question, faults=tuple(faults))


def _labelled(label: str, reply: str) -> str:
    found = re.search(rf"^[*`]*{label}[*]*:[*]* *(.+)", reply, re.MULTILINE)
    text = found[1].strip(" `") if found else ""
    return "" if text.casefold().rstrip(".") in ("none", "n/a") else text


def draft_catalogue(policy: Policy, code: str, model: Any = None) -> tuple[str, list[str]]:
    """The text of a policy's gettext file for a language, and the phrases that are still not translated.

    Whatever the file beside the policy has translated already is kept, since a person may have reviewed it.
    """
    catalogue, path = Catalog(fuzzy=False, header_comment=_DRAFTED), catalogue_path(policy.name, code)
    if path.exists():
        read_catalogue(path)  # Says what is wrong with a damaged file.
        catalogue = read_po(path.read_text("utf-8-sig").splitlines())
    stage = Stage(TranslatePhrases, PlainAdapter(reply_format=PHRASES_FORMAT, sections=True), lm=model)
    wanted = [text for text in texts_of(policy, code) if not (text in catalogue and catalogue[text].string)]
    for start in range(0, len(wanted), _PHRASES_A_CALL):
        phrases = dict(enumerate(wanted[start : start + _PHRASES_A_CALL], 1))
        listed = "\n".join(f"{number}. {' '.join(text.split())}" for number, text in phrases.items())
        made = stage(language=code, phrases=listed, reply_tokens=256 + 4 * estimate_tokens(listed))
        lines = _NUMBERED.findall(without_thinking(made.translations))
        said = {int(number): words for number, words in (lines if made.status == "ok" else lines[:-1])}
        for number, text in phrases.items():
            words = said.get(number, "")
            is_whole = sorted(_PLACE.findall(words)) == sorted(_PLACE.findall(text))
            catalogue.delete(text)
            catalogue.add(text, words if is_whole else "", auto_comments=["Written by a model."])
    write_po(written := BytesIO(), catalogue)
    return written.getvalue().decode(), [text for text in wanted if not catalogue[text].string]
