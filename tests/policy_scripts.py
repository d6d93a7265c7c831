"""A small policy, and a scripted server's part as its translator and extractor."""

import json

from scripted import guess, instruction

DOCUMENT = (
    "Members who have held a licence for 18 months may hire a van. "
    "Drivers with a conviction are referred to the manager. Hire costs $40 a day."
)
QUESTION = "Can I hire a van?"
POLICY = '''class Case:
    member: bool
    """Are you a member?"""
    licence_months: int
    """How many months have you held a licence?"""
    convicted: bool
    """Do you have a conviction?"""

def may_hire(c: Case) -> bool:
    """Can I hire a van?"""
    # Members who have held a licence for 18 months may hire a van.
    if not c.member or c.licence_months < 18:
        return False
    # Drivers with a conviction are referred to the manager.
    if c.convicted:
        return undecided("The manager decides.")
    return True
'''
# What an extractor gives when a scenario holds these words.
STATED = {
    "I am a member": ("member", True),
    "I am not a member": ("member", False),
    "two years": ("licence_months", "two years"),
    "six months": ("licence_months", "six months"),
    "no conviction": ("convicted", False),
    "was convicted": ("convicted", True),
}


def is_writing(body):
    return instruction(body).startswith("Translate the document into a policy")


def is_extraction(body):
    return instruction(body).startswith("Find the listed facts")


def shown(body):
    return body["messages"][-1]["content"]


def playing(*policies, form=None):
    """Writes `policies` in turn, and then the last again. Fills in `form`, or else the `STATED` facts."""
    waiting = list(policies or [POLICY])

    def script(body):
        if is_writing(body):
            return f"```python\n{waiting.pop(0) if len(waiting) > 1 else waiting[0]}```"
        if not is_extraction(body):
            return guess(body)
        scenario = shown(body).rpartition("Scenario:")[2]
        stated = {name: {"quote": said, "value": v} for said, (name, v) in STATED.items() if said in scenario}
        return json.dumps(stated if form is None else form)

    return script
