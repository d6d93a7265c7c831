"""The program that translates a document once into a policy, and decides each case from its facts."""

from ._definitions import with_definitions as with_definitions
from ._pinned import read_pinned as read_pinned
from ._program import (
    PolicyProgram as PolicyProgram,
    expect_problems as expect_problems,
    pin_policy as pin_policy,
)
from ._writer import PolicyWriter as PolicyWriter
