"""The embedded server, and the weights that it runs."""

from ._server import LocalServer as LocalServer
from ._weights import find_weights as find_weights, identify_weights as identify_weights
