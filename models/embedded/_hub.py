"""Files from the Hugging Face hub, with our own progress and errors."""

import contextvars
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub as hub
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils.tqdm import tqdm

from ...support import report_progress
from .._errors import ModelError

_MEGABYTE = 10**6


def already_downloaded(repository: str) -> Path | None:
    """The folder of whichever files the hub's cache holds. The hub is not asked."""
    try:
        return Path(hub.snapshot_download(repository, local_files_only=True, allow_patterns=[]))
    except (OSError, HFValidationError):
        return None


def list_files(repository: str) -> list[str]:
    with _explaining(repository):
        return hub.list_repo_files(repository)


def download_file(repository: str, name: str) -> Path:
    # The hub may report from threads of its own, which know nothing of our listener.
    context = contextvars.copy_context()

    class Progress(tqdm):
        def __init__(self, *_: Any, total: int | None = None, initial: int = 0, **__: Any) -> None:
            super().__init__(total=total, initial=initial, disable=True)
            self.update(0)

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            if total := int(self.total or 0) // _MEGABYTE:
                context.copy().run(
                    report_progress, "Downloading the model, MB", int(self.n) // _MEGABYTE, total
                )

    with _explaining(repository):
        return Path(hub.hf_hub_download(repository, name, tqdm_class=Progress))


@contextmanager
def _explaining(repository: str) -> Iterator[None]:
    try:
        yield
    except (OSError, HFValidationError, httpx2.HTTPError) as error:
        raise ModelError(
            f"Could not download {repository} from the Hugging Face hub ({type(error).__name__}). Check the "
            "name, your connection and your free space, or name a file on disk: --model local/PATH."
        ) from error
