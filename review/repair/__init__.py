"""Changes that a model proposes to a policy, tested before a person is asked to accept them."""

from ._propose import propose_repairs as propose_repairs
from ._repair import Repair as Repair, accept_repair as accept_repair
