"""A policy with every type of fact, and a real server on the loopback address."""

import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import uvicorn

RELOCATION = Path(__file__).parent.parent / "examples/relocation/relocation.policy"
MOVED = {
    "contract": "permanent",
    "distance_km": 240,
    "moved_on": "2024-06-10",
    "claimed_on": "2024-07-01",
    "last_paid_on": None,
    "from_abroad": False,
    "children": 2,
    "removal_bill": 1000,
}
BOOK = RELOCATION.parent.parent / "screener/book"
FAMILY = {
    "lives_in_town": True,
    "people": [{"age": 40, "income": 33000}, {"age": 9}],
    "fuel": "oil",
    "applied_on": "2026-03-02",
}
MOORING = '''
class Person:
    age: int
    """How old is this person?"""
    banned_on: date | None
    """When were they banned, if ever?"""

class Boat:
    length: float
    """How long is it, in metres?"""

class Case:
    owner: Person
    partner: Person | None
    """Is there a second owner?"""
    boats: list[Boat]
    """Which boats will you moor?"""
    extras: list[Literal["power", "water"]]
    """Which extras do you want?"""
    nights: list[int]
    """How many nights is each stay?"""
    club: str | None
    """Which club are you in?"""

def allowed(c: Case) -> bool:
    """May I moor here?"""
    # Banned owners may not moor.
    if c.owner.banned_on is not None:
        return False
    # One of the owners must be 18 or over.
    return c.owner.age >= 18 or (c.partner is not None and c.partner.age >= 18)

def fee(c: Case) -> float:
    """What does it cost?"""
    if not allowed(c):
        return 0
    # A night costs £2 a metre, and £5 for each extra.
    nightly = 2 * sum(boat.length for boat in c.boats) + 5 * len(c.extras)
    # Members of the Harbour club pay half.
    return nightly * sum(c.nights) * (0.5 if c.club == "Harbour" else 1)
'''


@contextmanager
def listening(app):
    """Gives the address at which `app` is served."""
    running = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=running.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            running.should_exit = True
            thread.join()
