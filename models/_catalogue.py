"""Prices and limits of hosted models, from the list that ships with DSPy."""

import gzip
import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

# Hidden reasoning counts against the cap on a reply, so models that cannot turn it off get this much more.
REASONING_ROOM = 4096


@dataclass(frozen=True)
class Price:
    """US dollars per million tokens. Discounts for cached prompts are ignored, so sums err high."""

    prompt: float
    completion: float

    def of(self, prompt_tokens: float, completion_tokens: float) -> float:
        return (prompt_tokens * self.prompt + completion_tokens * self.completion) / 1e6


def catalogue_entry(provider: str, name: str) -> dict[str, Any]:
    """An Azure deployment is found only if its owner kept the model's name."""
    if provider not in ("openai", "azure"):
        return {}
    entries = _entries()
    entry = entries.get(f"{provider}/{name}") or entries.get(name) or {}
    entry = entries.get(entry.get("alias_of"), entry)
    return entry if entry.get("litellm_provider") == provider else {}


def always_reasons(entry: dict[str, Any]) -> bool:
    return bool(entry.get("supports_reasoning") and not entry.get("supports_none_reasoning_effort"))


def known_price(model: str) -> Price | None:
    """The price of a model, named as `Model` takes it. A `local/` one is free."""
    provider, _, name = model.partition("/")
    if provider == "local":
        return Price(0, 0)
    entry = catalogue_entry(provider, name)
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None
    # Newer models charge more for prompt tokens that they write to their cache.
    prompt = max(entry["input_cost_per_token"], entry.get("cache_creation_input_token_cost", 0))
    return Price(prompt * 1e6, entry["output_cost_per_token"] * 1e6)


@cache
def _entries() -> dict[Any, Any]:
    # DSPy's own accessor first fetches a newer list from the internet.
    snapshot = files("dspy.clients.model_metadata").joinpath("snapshot.json.gz")
    return json.loads(gzip.decompress(snapshot.read_bytes()))
