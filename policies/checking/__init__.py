"""Finds the mistakes in a policy before any case is run."""

from ._checker import Checker as Checker
from ._declarations import is_type_alias as is_type_alias
from ._syntax import Mistake as Mistake, parse as parse
