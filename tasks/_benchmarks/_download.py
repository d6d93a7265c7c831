"""Fetch a benchmark's file once, whole or not at all."""

import json
import logging
import os
import shutil
import zipfile
from pathlib import Path

from ...support import CodePromptingError, replacing

_TIMEOUT_SECONDS = 60

logger = logging.getLogger(__name__)


def download_once(url: str, folder: Path) -> Path:
    """The local copy of a zip or JSON file. CODE_PROMPTING_MIRROR replaces all of `url` but the name."""
    name = url.rpartition("/")[2]
    target = folder / name
    if target.exists():
        return target

    # Together these take longer to import than the rest of the package.
    from http.client import HTTPException
    from urllib.request import urlopen

    if mirror := os.environ.get("CODE_PROMPTING_MIRROR"):
        url = f"{mirror.rstrip('/')}/{name}"
    logger.info("Downloading %s", url)
    try:
        with replacing(target) as scratch:
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, scratch.open("wb") as file:
                shutil.copyfileobj(response, file)
            # A cut connection or a proxy's sign-in page must not be cached as the data.
            if name.endswith(".zip"):
                zipfile.ZipFile(scratch).close()
            else:
                json.loads(scratch.read_bytes())
    except (OSError, ValueError, HTTPException, zipfile.BadZipFile) as error:
        raise CodePromptingError(
            f"Could not download {url}: {error}. Try again, or fetch and unpack it yourself and pass "
            "--data-dir, or set CODE_PROMPTING_MIRROR to an address that serves it."
        ) from error
    return target
