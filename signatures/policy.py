"""The policy program's signatures, and the formats of their replies.

An instruction holds the advice that an optimizer may improve. A format holds what our code needs of a reply.
"""

import dspy


class WritePolicy(dspy.Signature):
    """Translate the document into a policy file that decides every case as the document does.

    Declare as few facts as will do: those on which an answer turns, each with a short question. Leave out \
the setting that a question takes for granted, and any fact that follows from the others. Declare facts as \
people state them, such as a birth date, a count or an amount, and compute the document's conclusions from \
those. If they state that a condition holds instead of giving an amount, make that condition a bool. Give \
each number its unit, and the range that it can have. Use Literal for a choice that is compared with text, \
with "other" if its list is not complete.

    People do not list what does not apply to them. So presume the ordinary value, such as False, 0, None or \
[], of each exception or extra that a person would mention if it applied, in records too. Presume nothing \
that every case has to state.

    Where the text can be read in two ways that give different answers, take the likelier and write both \
with `either`. Where it leaves a choice to the person, assume that they take what is best for them. A case \
that fails the document's conditions is refused. Where the document does not determine the answer, say \
`undecided`; never invent a rule or an amount."""

    document: str = dspy.InputField(desc="the rules, or one part of them")
    questions: list[str] = dspy.InputField(default=[], desc="the outcomes to write, as questions or names")
    cases: str = dspy.InputField(default="", desc="what the cases look like")
    notes: list[str] = dspy.InputField(default=[], desc="what the document does not say")
    written: str = dspy.InputField(default="", desc="the code that there is so far")
    mistakes: list[str] = dspy.InputField(default=[], desc="what the checker found wrong with that code")
    task: str = dspy.InputField(default="", desc="what to write now, if not a whole file")
    policy: str = dspy.OutputField(desc="a policy file")


class RepairPolicy(dspy.Signature):
    """Propose the smallest change to the policy file that deals with the problem. The document comes first: \
people who decide cases make mistakes, and follow rules that are not written down.

    People have edited the file by hand, so leave alone every line and comment that the problem does not \
touch. Never single out a case by its own values, and never invent a rule or an amount. If no general rule \
explains the cases, give the reason and the question, and no edit."""

    document: str = dspy.InputField(desc="the rules")
    policy: str = dspy.InputField(desc="the policy file")
    problem: str = dspy.InputField(desc="what is wrong")
    last_reply: str = dspy.InputField(default="", desc="an attempt that had mistakes")
    mistakes: list[str] = dspy.InputField(default=[], desc="what was wrong with that attempt")
    changes: str = dspy.OutputField(desc="a reason, perhaps a question, and edits to the file")


class Extract(dspy.Signature):
    """Translate the scenario into code that sets the facts on the form.

    Set each fact that it states or that plainly follows from it. A denial states False. Most scenarios \
leave some facts out: write nothing for those, and never guess. Copy figures as they stand, and let the code \
do all arithmetic and convert to the fact's unit."""

    form: str = dspy.InputField(desc="the facts to look for")
    scenario: str = dspy.InputField(desc="one case in prose")
    last_reply: str = dspy.InputField(default="", desc="an attempt that had mistakes")
    mistakes: list[str] = dspy.InputField(default=[], desc="what was wrong with that attempt")
    facts: str = dspy.OutputField(desc="code that sets each stated fact, under the words that state it")


class TranslatePhrases(dspy.Signature):
    """Translate these questions and rules for members of the public, in plain and polite words. Keep every \
figure, and the exact meaning of each condition. A few words alone are a label or a choice."""

    language: str = dspy.InputField(desc="the language to write, as a code such as es or pt_BR")
    phrases: str = dspy.InputField(desc="a numbered phrase on each line")
    translations: str = dspy.OutputField(desc="each translation on a line, under the same number")


_LANGUAGE = """\
The file is a typed subset of Python.

Facts. `class Case` declares the facts of one case as annotated fields. Under each field put a string: the \
question that asks a person for it. Other classes are records. The types are bool, int, float, str, date, \
Literal["a", "b"], a record, list[T], and T | None for a thing that may not exist. A field may have \
`= fact(unit=..., min=..., max=..., presumed=...)`, each part optional; a plain default is the same as \
`presumed`, and is taken when a case says nothing. A unit is like "kg", "month", "USD" or "USD/year". Any \
fact may be unknown; the interpreter handles that, so never test for it. A case that cannot be is refused by \
`assert condition, "why"` in `def valid(c: Case) -> None`.

Outcomes. A function whose only parameter is `c: Case` is an outcome, unless its name starts with _. Its \
docstring is the question that it answers: word for word if you are given one, or in your own words if you \
are given the function's name. Given no questions, write an outcome for each thing that the document \
decides. Other functions are helpers. Annotate every parameter and result; an amount is like \
`Annotated[float, "USD"]`.

Code. Statements are if, elif, else, return and `name = value`. Constants and tables (dicts, lists, tuples) \
go at the top level. A limit that changes with time is `LIMIT = dated({date(2024, 1, 1): 90, \
date(2025, 1, 1): 95})`, and `LIMIT[day]` is the one in force. Expressions are + - * / // % **, comparisons, \
in, is None, and, or, not, conditional expressions, indexing, slices, comprehensions and generators. The \
functions are abs, all, any, enumerate, len, max, min, range, round (halves go up), sorted, sum, zip, ceil, \
floor, date(y, m, d), add_days, add_months, add_years, and days_between, months_between and years_between, \
which count whole ones from the first date to the second. A date has a year, month and day. \
`return undecided("why")` gives no answer. `either(chosen, other)` holds two readings, and is the first. \
There is nothing else: no loop, recursion, +=, method call, default argument, decorator or today's date.

Comments. Above the code for each rule, quote its sentence exactly, as a comment. Write no other comments \
but `# assumed:`, with your reading in plain words, wherever the text leaves one open. Each `either` stands \
once, under a comment of its own: `# assumed: one reading. Or else: the other.`"""

POLICY_FORMAT = f"Reply with code alone, in one python block. {_LANGUAGE}"

REPAIR_FORMAT = f"""{_LANGUAGE}

Your reply. Start with one line, `Reason: ...`, that says what is wrong, for a reader who knows the rules \
and no code. If the document does not clearly say what the change does, add one line, `Question: ...`, that \
asks the owner of the rules which is meant, and put `# fitted:` with what you changed above the changed \
code. Then give each edit like this:

<<<<<<< OLD
a few whole lines, copied exactly, that stand only once in the file
=======
the lines to put in their place
>>>>>>> NEW

If you are shown mistakes in your last reply, reply again in full."""

EXTRACTION_FORMAT = (
    "Reply with Python alone, or `pass`. Above each statement, quote the scenario's exact words for it; for "
    'a long passage, only "first words ... last words". Put digits in [brackets] after a number in words. A '
    "bound is a comparison. Write `unknown` for what the person does not know, or what takes a guess to "
    "convert. You have arithmetic, comprehensions, date(y, m, d), and days_between, months_between and "
    "years_between(first, last)."
)

PHRASES_FORMAT = (
    "Reply with one line for each phrase: its number, a full stop, and its translation. Keep each place in "
    "braces, such as {0}, as it is."
)
