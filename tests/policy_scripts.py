"""A small policy, and a scripted server's part as its translator and extractor."""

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
    "I am a member": "member = True",
    "I am not a member": "member = False",
    "two years": "licence_months = 2 * 12",
    "six months": "licence_months = 6",
    "no conviction": "convicted = False",
    "was convicted": "convicted = True",
}


def is_writing(body):
    return instruction(body).startswith("Translate the document into a policy")


def is_extraction(body):
    return instruction(body).startswith("Translate the scenario into code that sets")


def shown(body):
    return body["messages"][-1]["content"]


def playing(*policies, reading=None):
    """Writes `policies` in turn, and then the last again. A case gets `reading`, or its `STATED` facts."""
    waiting = list(policies or [POLICY])

    def script(body):
        if is_writing(body):
            return f"```python\n{waiting.pop(0) if len(waiting) > 1 else waiting[0]}```"
        if not is_extraction(body):
            return guess(body)
        scenario = shown(body).rpartition("Scenario:")[2]
        stated = "\n".join(f'# "{said}"\n{code}' for said, code in STATED.items() if said in scenario)
        return reading or stated or "pass"

    return script
