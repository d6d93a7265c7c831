"""The programs without DSPy. The python export is a copy of one of these classes, and of all that it uses."""

from ._command import run_command
from ._pipeline import OUTPUT_READERS
from ._policy import PolicyPipeline
from ._programs import CheckedPipeline, CodePipeline, TextPipeline

__all__ = ["OUTPUT_READERS", "PIPELINES", "run_command"]

PIPELINES = {"text": TextPipeline, "code": CodePipeline, "checked": CheckedPipeline, "policy": PolicyPipeline}
