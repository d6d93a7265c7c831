"""The policy program's signatures, and the formats of their replies."""

import dspy


class WritePolicy(dspy.Signature):
    """Translate the document into a policy file that decides every case as the document does."""

    document: str = dspy.InputField(desc="the rules, the questions to answer, and the facts that are at hand")
    policy: str = dspy.OutputField(desc="a policy file")


class RepairPolicy(dspy.Signature):
    """Propose the smallest change to the policy file that deals with the problem. The document comes first: \
people who decide cases make mistakes, and follow rules that are not written down."""

    problem: str = dspy.InputField(desc="the document, the policy file, and what is wrong")
    changes: str = dspy.OutputField(desc="a reason, perhaps a question, and edits to the file")


class Extract(dspy.Signature):
    """Find the listed facts in the scenario. Most scenarios leave some of them out."""

    scenario: str = dspy.InputField(desc="the facts to look for, and then one case in prose")
    facts: str = dspy.OutputField(desc="JSON with each stated fact and the words that state it")


_LANGUAGE = """\
The file is a typed subset of Python.

Facts. `class Case` declares the facts of one case as annotated fields. Under each field put a string: the \
question that asks a person for it, in the document's own words. Other classes are records. The types are \
bool, int, float, str, date, Literal["a", "b"], a record, list[T], and T | None for a thing that may not \
exist. Any fact may be unknown; the interpreter handles that, so never test for it. Declare as few facts as \
will do: the conditions on which the answer turns. Leave out the setting that a question takes for granted, \
such as who is asking or what they ask about, and any fact that follows from the others. Declare what people \
state, and compute the rest. If they state that a condition holds instead of giving an amount, make that \
condition a bool. Put a number's unit in its name. Use Literal for a choice that is compared with text, with \
"other" if its list is not complete.

Outcomes. A function whose only parameter is `c: Case` is an outcome, unless its name starts with _. Its \
docstring is the question that it answers: word for word if you are given one, or in your own words if you \
are given the function's name. Other functions are helpers. Annotate every parameter and result.

Code. Statements are if, elif, else, return and `name = value`. Constants and tables (dicts, lists, tuples) \
go at the top level. Expressions are + - * / // %, comparisons, in, is None, and, or, not, conditional \
expressions, indexing, slices, comprehensions and generators. The functions are abs, all, any, enumerate, \
len, max, min, round, sorted, sum, zip, ceil, floor, date(y, m, d), and days_between, months_between and \
years_between, which count whole ones from the first date to the second. A date has a year, month and day. \
There is nothing else: no import, loop, recursion, +=, **, method call, \
default value, decorator or today's date.

Comments. Above the code for each rule, quote its sentence exactly, as a comment. Write no other comments \
but this: where the text can be read in two ways, take the likelier and add `# assumed:` with your reading. \
Where the text leaves a choice to the person, assume that they take what is best for them. A case that fails \
the document's conditions is refused. Where the document does not determine the answer, `return \
undecided("why")`; never invent a rule or an amount."""

POLICY_FORMAT = f"Reply with the file alone, in one python block. {_LANGUAGE}"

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

People have edited the file by hand, so leave alone every line and comment that the problem does not touch. \
Never single out a case by its own values. If no general rule explains the cases, give the reason and the \
question, and no edit."""

EXTRACTION_FORMAT = (
    'Reply in compact JSON, with a key for each fact. Give {"quote": the few exact words of the scenario '
    'that state it, "value": ...}, or null if the scenario does not say. A denial, as with "not" or "never", '
    "states the value false. Never guess: only what is not mentioned is null. Give numbers as stated, "
    "unconverted, and dates as YYYY-MM-DD."
)
