"""The modules that the paper's studies add: they reword sentences, find facts, and probe a model's memory."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import dspy

from ..logic import fact_assignments
from ..models import Model
from ..signatures import PlainAdapter, Recall, SplitStatements
from ..signatures.prompt import read_answer
from ..support import InputError
from ..support.spellings import find_numbers, read_number
from ..tasks import Task
from .layout import problem_parts, sentences_in
from .program import Program
from .stage import Stage
from .translation import bare_code, translation_cap

_LIST_MARKER = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_NEGATION = re.compile(r"\b(?:not|no|never|cannot|without|\w+n['’]t)\b", re.IGNORECASE)
# A statement needs these to stand alone, though its sentence may lack them.
_JOINING_WORDS = frozenset(re.findall(r"\w+", "i me my a an the am is are was were do does did has have had"))
_ATOMIC_EXAMPLES = {
    "The stoat has six marbles, lends a map to the heron, and does not visit the badger.": (
        "The stoat has six marbles.\nThe stoat lends a map to the heron.\n"
        "The stoat does not visit the badger."
    ),
    "Members who are over 60 swim free on weekdays.": (
        "Some members swim free.\nThose members must be over 60.\nThe free swims are on weekdays."
    ),
    "Q: Do you own a boat? A: No": "I do not own a boat.",
    "I'm 34 and moved to Eastwick with my sister last spring.": (
        "I am 34.\nI moved to Eastwick.\nMy sister moved with me.\nI moved last spring."
    ),
}
# Any other first word may be a name, which keeps its capital.
_COMMON_OPENING = re.compile(r"(?:The|An?|My|Our|His|Her|Their|We|He|She|It|They|There|This|You|Your)\b")
_NEGATED_VERB = re.compile(r"\b(do|does|did|am|is|are|was|were|has|have) not\b(?! only| just)")

PROBE_TOKENS = 16
# The statement comes last, so that the probes of one step differ only in their last few tokens.
PROBE = (
    "Stop there, and recall the facts of this last problem. Reply with one word: yes, no, or unknown if "
    "the facts do not say. Is it true that {statement}?"
)
_REPLIES = Task()
# Models usually begin with a capital. Forbidding that would force them to pick an unlikely word.
_CHOICES = [*_REPLIES.labels, *map(str.capitalize, _REPLIES.labels)]


class Rewriter(dspy.Module):
    """Gives the `lines` of its reply, without list markers, repeats or a line cut short.

    Args:
        signature: It has one input and one output.
        examples: Each input with its output, as demonstrations.
        model: By default, the one that DSPy is configured with.

    Example:
        >>> model = dspy.utils.DummyLM([{"statements": "- I am 34.\\n- I live in Eastwick."}])
        >>> Rewriter(SplitStatements, {}, model)("I am 34 and live in Eastwick.").lines
        ['I am 34.', 'I live in Eastwick.']
    """

    def __init__(
        self, signature: type[dspy.Signature], examples: Mapping[str, str], model: Any = None
    ) -> None:
        super().__init__()
        demos = [dict(zip(signature.fields, example, strict=True)) for example in examples.items()]
        self.rewrite = Stage(signature, PlainAdapter(), demos, translates=True, lm=model)

    def forward(self, text: str) -> dspy.Prediction:
        inputs = dict.fromkeys(self.rewrite.signature.input_fields, text)
        result = self.rewrite(**inputs, reply_tokens=translation_cap(text, "rewrite"))
        lines = [_LIST_MARKER.sub("", line).strip() for line in bare_code(result.reply).splitlines()]
        if result.status == "truncated":
            lines = lines[:-1]
        return dspy.Prediction(lines=list(dict.fromkeys(filter(None, lines))))


def atomizer(model: Any = None) -> Rewriter:
    """Splits a sentence into atomic statements."""
    return Rewriter(SplitStatements, _ATOMIC_EXAMPLES, model)


class Fact(NamedTuple):
    """A clause that the problem makes true, and one that it makes false."""

    stated: str
    negated: str


class KeyFacts(dspy.Module):
    """Gives the `facts` of a problem, in the form in which `program` shows them.

    They are the variables that `code` sets for the scenario and history. Without code they are the
    sentences themselves for logic rules, and otherwise the atomic statements that the model splits them into.
    What a model adds in words or numbers that the scenario and history lack is left out.

    Args:
        program: The program that is probed. Its model splits the sentences.
    """

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.is_free_form = program.task.dialect == "policy"
        self.atomize = atomizer(program.answer.lm)

    def forward(self, *, scenario: str, history: str = "", code: str | None = None) -> dspy.Prediction:
        sentences = sentences_in(problem_parts("", scenario, history, ""))
        if code is not None:
            case = " ".join(sentences)
            stated = (pair for pair in fact_assignments(code) if not case or _is_stated(*pair, case))
            return dspy.Prediction(facts=[_variable_fact(*pair) for pair in stated])
        if self.is_free_form:
            sentences = [line for whole in sentences for line in _faithful(self.atomize(whole).lines, whole)]
        # A question states nothing.
        statements = (sentence for sentence in sentences if not sentence.endswith(("?", ":")))
        return dspy.Prediction(facts=list(dict.fromkeys(map(_sentence_fact, statements))))


def _faithful(lines: Sequence[str], sentence: str) -> list[str]:
    """The model's statements that add nothing to the sentence. If it gave none, the sentence is the fact."""
    known = _content(sentence)
    kept = [line for line in lines if set() < _content(line) <= known]
    if kept and len(_NEGATION.findall(" ".join(kept))) == len(_NEGATION.findall(sentence)):
        return kept
    return [] if "?" in sentence else [sentence]


def _is_stated(name: str, value: str, case: str) -> bool:
    """Whether the case holds a variable's value, or for a boolean, at least half of its name's words."""
    if (number := read_number(value)) is not None:
        return any(found.value == number for found in find_numbers(case))
    if value.casefold() not in ("true", "false"):
        return _content(value) <= _content(case)
    # A name such as var_1 claims nothing by itself.
    words = _content(re.sub(r"^[a-z]+_\d+$", "", name))
    return 2 * len(words & _content(case)) >= len(words)


def _content(text: str) -> set[str]:
    """The numbers of a text, and the starts of its words, so that "moved" meets "moves"."""
    words = re.findall(r"\d+|[^\W\d_]+", _NEGATION.sub(" ", text).casefold())
    meaningful = set(words) - _JOINING_WORDS
    return {word if word.isdigit() else word.removesuffix("s")[:4] for word in meaningful}


def _sentence_fact(sentence: str) -> Fact:
    clause = sentence.rstrip(".!")
    if _COMMON_OPENING.match(clause):
        clause = clause[0].lower() + clause[1:]
    # Dropping a "not" spares the model a double negative.
    affirmed, negations = _NEGATED_VERB.subn(r"\1", clause)
    return Fact(clause, affirmed if negations == 1 else f"it is not the case that {clause}")


def _variable_fact(name: str, value: str) -> Fact:
    if value.casefold() == "true":
        return Fact(f"`{name}`", f"`not {name}`")
    if value.casefold() == "false":
        return Fact(f"`not {name}`", f"`{name}`")
    return Fact(f"`{name} == {value}`", f"`{name} != {value}`")


class MemoryProbe(dspy.Module):
    """Asks whether a `statement` holds, after `program`'s own prompt and some `steps` of its reasoning.

    The prediction's `value` is yes, no, unknown, or None if the `reply` says none of them; see its `status`.
    The reply is held to those words where the server can do that.

    Args:
        program: The program whose instruction, demonstrations and model are used.
    """

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.program = program
        signature = Recall.with_instructions(program.answer.system())
        self.recall = Stage(signature, PlainAdapter(), max_tokens=PROBE_TOKENS, lm=program.answer.lm)

    def forward(self, *, shown: str, steps: Sequence[str], statement: str) -> dspy.Prediction:
        """`shown` is the text or code that the program answered from."""
        stage, name = self.program.answer, self.program.answer.places.main_input
        demos, problem = stage.adapter.arrange(stage.signature, stage.demos, {name: shown})
        turns = [*stage.adapter.turns(stage.signature, demos), (problem[name], "\n".join(steps))]
        # A probe continues the program's plain prompt, which another adapter would write anew.
        if dspy.settings.adapter and not isinstance(dspy.settings.adapter, PlainAdapter):
            raise InputError("A probe needs plain prompts. Run it inside dspy.context(adapter=None).")
        result = self.recall(
            probe=PROBE.format(statement=statement),
            demos=[{"probe": asked, "value": replied} for asked, replied in turns],
            config={"choices": _CHOICES} if isinstance(self.recall.model(), Model) else {},
        )
        read = read_answer(f"Is it true that {statement}?", result.reply, result.status, _REPLIES)
        return dspy.Prediction(value=read["answer"], status=read["status"], reply=result.reply)


def reasoning_steps(prediction: dspy.Prediction) -> list[str]:
    """A step is a line. A reply with no reasoning is its own single step.

    Args:
        prediction: What a program gave, with its `cot` and its `reply`.
    """
    lines = [line for line in prediction.cot.splitlines() if line.strip()]
    return lines or ([prediction.reply.strip()] if prediction.reply.strip() else [])
