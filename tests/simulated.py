"""A simulated model, whose accuracy depends on the demonstrations and the problem. It reads no language.

Every effect is a seeded draw with a mean of zero, so no kind of prompt is better in advance: not fewer or
more demonstrations, nor short, balanced or annotated ones. A search gains only by finding the lucky prompts.
Its accuracy, how often two prompts disagree, and the length of its code are near GPT-3.5's in the paper's
recorded code runs on BoardgameQA depth 2.
"""

import hashlib
import math
import re
from statistics import NormalDist

import dspy
from dspy import lm15
from scripted import count_tokens

from code_prompting.programs.layout import lay_out_text, problem_parts
from code_prompting.signatures.prompt import rules_in

# On the scale of a problem's difficulty, which is standard normal: each stage's usual skill, and what a
# point of `spread` adds to its deviation. A quarter of the variance between prompts is the translator's.
_SKILL = {"translate": (1.0, 0.059), "answer": (0.47, 0.029)}
# The part of a problem's difficulty that is drawn anew for every prompt.
_LUCK = 0.4
_CODE_PER_SOURCE = 0.75
_GARBLED = "garbled = True"
_NUMBERED = re.compile(r"^(\d+)\. (.*)", re.MULTILINE)
_NORMAL = NormalDist()


class Simulation:
    """Answers `problems`, which have labels, as text or as code, and translates in the aligned style.

    `spread` is the standard deviation of prompts' true accuracies, in points. `seed` decides which are good.
    """

    def __init__(self, problems, *, spread=3.0, seed=0):
        self._problems = {lay_out_text(problem_parts(**problem.inputs())): problem for problem in problems}
        self._labels = sorted({problem.answer for problem in problems})
        self._spread, self._seed = spread, seed
        self._qualities = {}

    def __call__(self, body):
        """As the script of a `ScriptedServer`."""
        return self.reply([message["content"] for message in body["messages"]])

    def reply(self, messages):
        *prompt, shown = _with_rules_repeated(messages)
        if "Your output fields are:" in prompt[0]:
            return self._fill_fields(messages)
        if _NUMBERED.search(shown):
            return self._translate(tuple(prompt), shown)
        return self._answer(tuple(prompt), shown)

    def _translate(self, prompt, shown):
        lines = [f"{number}. {_code_for(sentence)}" for number, sentence in _NUMBERED.findall(shown)]
        # No two translators write the same code, so none gets another's answers from a cache.
        lines.append(f"style = {int(10**6 * self._uniform(*prompt))}")
        return "\n".join(lines if self._succeeds("translate", prompt, shown) else [*lines, _GARBLED])

    def _answer(self, prompt, shown):
        source = _source_of(shown)
        # What follows the question's line, such as a hint, is not part of the problem.
        problem = self._problems.get(source) or self._problems[source.rpartition("\n")[0]]
        if _GARBLED in shown:
            answer = self._pick(self._labels, source)
        elif self._succeeds("answer", prompt, shown):
            answer = problem.answer
        else:
            answer = self._pick([label for label in self._labels if label != problem.answer], source)
        return f"{problem.rationale or 'I weighed the rules.'}\nAnswer: {answer}"

    def _fill_fields(self, messages):
        """DSPy's own prompts, with which MIPROv2 writes instructions. A new wording is a new draw."""
        wording = f"Work carefully, in manner {int(1000 * self._uniform(*messages))}."
        basic = re.search(r"<basic_instruction>\n(.*?)\n</", messages[-1], re.DOTALL)
        text = f"{basic[1]} {wording}" if basic else wording
        return "\n".join(f"<{name}>\n{text}\n</{name}>" for name in re.findall(r"<(\w+)>\n\{", messages[0]))

    def _succeeds(self, stage, prompt, shown):
        usual, per_point = _SKILL[stage]
        difficulty = math.sqrt(1 - _LUCK**2) * self._normal(stage, _source_of(shown))
        difficulty += _LUCK * self._normal(*prompt, shown)
        return usual + per_point * self._spread * self._quality(stage, prompt) > difficulty

    def _quality(self, stage, prompt):
        """Standard normal, in equal parts from the count, the demonstrations, and the prompt as a whole."""
        if prompt not in self._qualities:
            each = [self._normal("shown", stage, _source_of(shown)) for shown in prompt[1::2] or [""]]
            count = self._normal("count", stage, str(len(prompt)))
            parts = (count, sum(each) / math.sqrt(len(each)), self._normal("whole", *prompt))
            self._qualities[prompt] = sum(parts) / math.sqrt(len(parts))
        return self._qualities[prompt]

    def _pick(self, labels, source):
        return labels[int(self._uniform("guess", source) * len(labels))]

    def _normal(self, *texts):
        return _NORMAL.inv_cdf(self._uniform(*texts))

    def _uniform(self, *texts):
        digest = hashlib.sha256("\0".join((str(self._seed), *texts)).encode()).digest()
        return (int.from_bytes(digest[:6]) + 0.5) / 2**48


class SimulatedModel(dspy.BaseLM):
    """A `Simulation` in this process, with no cache. `requests` holds the texts of each call's messages."""

    def __init__(self, problems, *, spread=3.0, seed=0, concurrency=1):
        engine = _Engine(Simulation(problems, spread=spread, seed=seed))
        super().__init__("simulated", engine=engine, temperature=0.0, cache=False, num_retries=0)
        self.requests, self.concurrency = engine.requests, concurrency

    def __deepcopy__(self, _):
        return self.copy()


def texts_of(request):
    return (str(request.system), *("".join(p.text for p in message.parts) for message in request.messages))


class _Engine:
    def __init__(self, simulation):
        self._simulation = simulation
        self.requests = []

    def complete(self, request):
        messages = texts_of(request)
        self.requests.append(messages)
        reply = self._simulation.reply(messages)
        return lm15.Response(
            id=None,
            model=request.model,
            message=lm15.Message.assistant(lm15.TextPart(reply)),
            finish_reason="stop",
            usage=lm15.Usage(
                input_tokens=sum(map(count_tokens, messages)), output_tokens=count_tokens(reply)
            ),
        )


def _with_rules_repeated(messages):
    """The messages as a reader understands them, where one refers to the rules above."""
    whole, rules = list(messages), ""
    for place in range(1, len(whole), 2):
        own = rules_in(whole[place])
        rules = rules if "The same as above." in own else own
        whole[place] = rules + whole[place][len(own) :]
    return whole


def _source_of(shown):
    """The problem as the text program would show it."""
    if shown.startswith("# "):
        return "\n".join(line[2:] for line in shown.splitlines() if line.startswith("# "))
    return shown


def _code_for(sentence):
    name = "_".join(re.findall(r"[a-z]+", sentence.lower()))
    return f"{name[: max(1, int(len(sentence) * _CODE_PER_SOURCE) - len(' = True'))] or 'fact'} = True"
