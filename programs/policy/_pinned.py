"""Reviewed policies that stand in for translations, and which of them belongs to a document."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from ...policies import Policy, load_policy
from ...support import InputError
from ._writing import parsed_policy

_LEAST_SHARE_QUOTED = 0.5


def read_pinned(given: Policy | str | Path) -> dict[str, str]:
    """The source of a policy, or of each `.policy` file in a folder, by its name."""
    if isinstance(given, Policy):
        return {Path(given.name).name: given.source}
    path = Path(given).expanduser()
    files = sorted(f for f in path.iterdir() if f.suffix.lower() == ".policy") if path.is_dir() else [path]
    if not files:
        raise InputError(f"{given} holds no .policy file. Name a policy, or a folder of them.")
    return {file.name: load_policy(file).source for file in files}


def pinned_for(pinned: Mapping[str, str], document: str, question: str) -> Policy:
    """The only policy, or else the one that quotes `document`, or else the only one that asks `question`."""
    if len(pinned) == 1:
        return parsed_policy(*pinned.values())
    shares = {name: _share_quoted(source, document) for name, source in pinned.items()}
    most = max(share or 0 for share in shares.values())
    wanted = most if most >= _LEAST_SHARE_QUOTED else None
    names = [name for name, share in shares.items() if share == wanted]
    if len(names) > 1 or wanted is None:
        names = [name for name in names if parsed_policy(pinned[name]).outcome_for(question)]
    if len(names) == 1:
        return parsed_policy(pinned[names[0]])
    opening = " ".join(document.split())[:60]
    which = f"Several policies ({', '.join(names)}) could be" if names else "No pinned policy is"
    raise InputError(
        f'{which} for the document that begins "{opening}". A policy is matched by the sentences that its '
        "comments quote. Give each document one policy that quotes it."
    )


@lru_cache(4096)
def _share_quoted(source: str, document: str) -> float | None:
    """How much of what the policy quotes is in the document, or None if it quotes nothing."""
    quotes = [_letters(c.text) for c in parsed_policy(source).comments if c.kind == "quote"]
    letters, total = _letters(document), sum(map(len, quotes))
    return sum(len(quote) for quote in quotes if quote in letters) / total if total else None


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
