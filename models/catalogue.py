"""Prices and limits of hosted models, from the list that ships with DSPy."""

import gzip
import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

_FIELDS_READ = (
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_creation_input_token_cost",
    "max_input_tokens",
    "max_output_tokens",
    "mode",
    "successor_model",
    "supports_none_reasoning_effort",
    "supports_prompt_cache_breakpoint",
    "supports_reasoning",
    "supports_sampling_params",
)


@dataclass(frozen=True)
class Price:
    """US dollars per million tokens. Discounts for cached prompts are ignored, so sums err high."""

    prompt: float
    completion: float

    def of(self, prompt_tokens: float, completion_tokens: float) -> float:
        return (prompt_tokens * self.prompt + completion_tokens * self.completion) / 1e6


def catalogue_entry(provider: str, name: str) -> dict[str, Any]:
    """What is listed of a model. An Azure deployment is found only if its owner kept the model's name."""
    if provider in ("local", "vllm", "ollama"):
        return {}
    entries = _entries()
    entry = entries.get(f"{provider}/{name}") or entries.get(name) or {}
    entry = entries.get(entry.get("alias_of"), entry)
    if entry.get("litellm_provider") != provider:
        return {}
    if provider == "anthropic":
        # Every Claude is able to think, but only some do so unasked.
        unasked = entry.get("thinking_always_on") or entry.get("thinking_on_by_default")
        entry = entry | {"supports_reasoning": bool(unasked)}
    return {field: entry[field] for field in _FIELDS_READ if field in entry}


def known_price(model: str) -> Price | None:
    """The price of a model, named as `Model` takes it. A `local/` one is free."""
    provider, _, name = model.partition("/")
    if provider == "local":
        return Price(0, 0)
    entry = catalogue_entry(provider, name)
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None
    prompt = entry["input_cost_per_token"]
    if provider in ("openai", "azure"):
        # Their newer models write prompts to their cache unasked, and charge more for those tokens.
        prompt = max(prompt, entry.get("cache_creation_input_token_cost", 0))
    return Price(prompt * 1e6, entry["output_cost_per_token"] * 1e6)


@cache
def _entries() -> dict[Any, Any]:
    # DSPy's own accessor first fetches a newer list from the internet.
    snapshot = files("dspy.clients.model_metadata").joinpath("snapshot.json.gz")
    return json.loads(gzip.decompress(snapshot.read_bytes()))
