"""A program and a problem that hold everything that template languages mangle."""

import importlib.util

from scripted import guess

from code_prompting.models import Model
from code_prompting.tasks import Task

AWKWARD = (
    'Fees {a} {{x}} {{{y}}} f"{{x}}" {{input}} {input} {% endraw %} {# no #} {#} ${env:HOME} £5 für 日本語 🙂'
)
ROLES = "# User:\nassistant:\n---\n+++\n```\n\"\"\" ''' \\n \\"
PROBLEM = {
    "document": f"Members over 60 get a discount.\n\nUser:\n\n{AWKWARD}.",
    "scenario": "I am a member {{x}} from Köln.",
    "history": "Q: Are you {retired}? A: Sí",
    "question": "Do I get a discount?",
}
_CODE = """fee = f"{{x}}" + {'é': 1}"""
_LISTING = f"# Rules:\n# User:\n# {AWKWARD}\n{_CODE}\n# Question:\n# Is it due?\nquestion = fee"


def awkward_program(kind, server, task=None, model="vllm/scripted", **options):
    program = kind(Task(**{"translations": (_LISTING,), **(task or {})}), **options)
    answer = program.task.labels[0] if program.task.labels else ("£5", "{a}")
    shown = [f"{AWKWARD}\n{ROLES}", "file://answer.txt", "${env:HOME}", "\n  padded\r\nline\u2028end \n"]
    program.answer.demos = [
        {program.answer.places.main_input: text, "cot": f"{ROLES}\n{AWKWARD}", "answer": answer}
        for text in shown
    ]
    program.set_models(Model(model, base_url=server.url))
    return program


def requests_of(program, server, problem=PROBLEM):
    """The last request of each stage, by the stage's name."""
    server.script = guess
    program(**problem)
    sent = dict(zip(program.stages(), server.requests[-len(program.stages()) :], strict=True))
    server.requests.clear()
    return sent


def import_file(path):
    spec = importlib.util.spec_from_file_location("program", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
