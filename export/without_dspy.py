"""What an exported file has in place of DSPy, and of any of our modules that it leaves out."""

from typing import Any


class Prediction(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def copy(self, **changes: Any) -> "Prediction":
        return Prediction(self | changes)


class LMError(Exception):
    """A model gave no reply."""

    def __init__(self, message: str = "") -> None:
        super().__init__(message)
        self.message = message


class ContextWindowExceededError(LMError):
    pass


def InputField(**_: Any) -> None:
    """The file holds finished prompts, so a signature's fields need no description."""


OutputField = InputField


def __getattr__(name: str) -> type:
    """Any other name serves as a base class or an annotation. The steps of a program never call it."""
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*_: Any, **__: Any) -> None:
        raise NotImplementedError(f"{name} needs code-prompting itself, and is not in this file.")

    return type(name, (), {"__init__": refuse})
