"""The search for demonstrations: Optuna proposes candidates, and a race prunes them."""

from ._candidates import Setting as Setting, build_program as build_program, fits_context as fits_context
from ._optimizer import DemoSearch

__all__ = ["DemoSearch"]
