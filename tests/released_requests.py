"""Calls of the text and code programs whose requests must stay as they were released."""

from code_prompting.models import Model
from code_prompting.programs import CheckedProgram, CodeProgram, TextProgram
from code_prompting.tasks import Task

PROBLEM = {
    "document": "# Swimming\nMembers over 60 swim free.\n\n# Guests\nA guest pays £4. Children pay half.",
    "scenario": "I am 64. I joined in May.",
    "history": "Q: Are you a member? A: Yes",
    "question": "Do I  swim free?",
}
PROGRAMS = {
    "text": TextProgram,
    "text without reasoning": lambda: TextProgram(reasoning=False, max_tokens=40),
    "text for spans": lambda: TextProgram(Task(labels=())),
    "text for numbers": lambda: TextProgram(Task(labels=(), answers="number", unit="pounds")),
    "text for dates": lambda: TextProgram(Task(labels=(), answers="date")),
    "code": CodeProgram,
    "code in one call": lambda: CodeProgram(by_document=False, max_tokens=900),
    "code rewritten": lambda: CodeProgram(style="rewrite"),
    "checked logic": lambda: CheckedProgram(Task(dialect="logic")),
}


def requests_of(name, server, cache_dir):
    """The bodies that one of `PROGRAMS` sends for `PROBLEM`, with a demonstration of its own."""
    program = PROGRAMS[name]()
    shown = "Rules:\nDogs wait outside.\nQuestion:\nCan my dog come in?"
    program.answer.demos = [{"nl": shown, "code": f"# {shown}", "cot": "It is a dog.", "answer": "no"}]
    program.set_models(Model("vllm/scripted", base_url=server.url, cache_dir=cache_dir, concurrency=1))
    program(**PROBLEM)
    return server.requests
