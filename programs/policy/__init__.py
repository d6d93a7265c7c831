"""The program that translates a document once into a policy, and decides each case from its facts."""

from ._definitions import with_definitions as with_definitions
from ._program import PolicyProgram as PolicyProgram
from ._writer import PolicyWriter as PolicyWriter
