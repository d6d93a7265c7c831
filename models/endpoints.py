"""The kinds of model: how the server of each is addressed, and the prices and limits that DSPy lists."""

import gzip
import json
import os
import re
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..support import InputError
from .calls import ModelError

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM3-3B"
_OPENAI_ADDRESS = "https://api.openai.com/v1"
_AZURE_TOKEN_VARIABLE = "AZURE_OPENAI_AD_TOKEN"
SECONDS_TO_CONNECT = 5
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
class _Provider:
    concurrency: int
    key_variable: str = ""
    address_variable: str = ""
    address: str = ""
    # Whether the kind is one company's service. `openai/` is that only at OpenAI's own address.
    hosted: bool = False


_PROVIDERS = {
    "local": _Provider(1),
    "openai": _Provider(16, "OPENAI_API_KEY", "OPENAI_BASE_URL", _OPENAI_ADDRESS),
    "azure": _Provider(8, "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", hosted=True),
    "anthropic": _Provider(8, "ANTHROPIC_API_KEY", address="https://api.anthropic.com/v1", hosted=True),
    "gemini": _Provider(
        8, "GEMINI_API_KEY", address="https://generativelanguage.googleapis.com/v1beta/openai", hosted=True
    ),
    "openrouter": _Provider(16, "OPENROUTER_API_KEY", address="https://openrouter.ai/api/v1", hosted=True),
    "vllm": _Provider(64, "VLLM_API_KEY", address="http://localhost:8000/v1"),
    "ollama": _Provider(2, "OLLAMA_API_KEY", address="http://localhost:11434/v1"),
}


@dataclass(frozen=True)
class Endpoint:
    """Where a model is served. The embedded model has no address until it is started."""

    provider: str
    name: str
    address: str
    key: str = field(repr=False)
    key_variable: str = ""
    # Only Azure's older, dated interface has one.
    api_version: str = ""

    @property
    def concurrency(self) -> int:
        return _PROVIDERS[self.provider].concurrency

    @property
    def base_url(self) -> str:
        if self.provider != "azure" or self.address.endswith("/v1"):
            return self.address
        return self.address.removesuffix("/openai") + ("/openai" if self.api_version else "/openai/v1")

    @property
    def root(self) -> str:
        """Where a server's own interface is, beside the one that it copies from OpenAI."""
        return self.address.removesuffix("/v1")

    @property
    def hosted(self) -> bool:
        """Whether this is a company's service, which does not report the size of a model's context."""
        return _PROVIDERS[self.provider].hosted or self.address == _OPENAI_ADDRESS

    def url(self, path: str) -> str:
        """Where a request for a completion is posted."""
        if path.startswith("/api/"):
            return self.root + path
        if self.api_version:
            return f"{self.base_url}/deployments/{self.name}{path}?api-version={self.api_version}"
        return self.base_url + path

    def headers(self) -> dict[str, str]:
        """The headers that say who is calling."""
        own_address = _PROVIDERS[self.provider].address
        if self.hosted and self.address in (own_address, _OPENAI_ADDRESS) and not self.key:
            raise ModelError(f"Set {self.key_variable} to your key, or name another model with --model.")
        if self.api_version and self.key_variable != _AZURE_TOKEN_VARIABLE:
            return {"api-key": self.key or "none"}
        own_account = self.provider == "openai" and self.key
        return {"authorization": f"Bearer {self.key or 'none'}"} | (account_headers() if own_account else {})

    def hide_key(self, text: str) -> str:
        """Servers quote a wrong key whole, or by its first and last characters."""
        if not self.key:
            return text
        text = text.replace(self.key, "[key]")
        ends = f"{re.escape(self.key[:7])}[\\w*.-]*|[\\w-]*[*.]{{3,}}{re.escape(self.key[-4:])}"
        return re.sub(ends, "[key]", text)


def account_headers() -> dict[str, str]:
    """The headers that the `openai` client takes from the environment. They are meant for OpenAI alone."""
    named = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
    custom = (line.partition(":") for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines())
    return {header: os.environ[name] for header, name in named.items() if name in os.environ} | {
        name.strip().lower(): value.strip() for name, colon, value in custom if colon
    }


def resolve_endpoint(model: str, base_url: str | None, *, trusted: bool) -> Endpoint:
    """An address that is not `trusted` gets the key only if the user's own settings name it too."""
    kind, _, name = model.partition("/")
    provider = _PROVIDERS.get(kind)
    if provider is None or not name:
        raise InputError(
            f"Cannot read the model {model!r}. Write KIND/NAME, where KIND is one of {', '.join(_PROVIDERS)}."
        )
    if kind == "local":
        if base_url:
            raise InputError("A local/ model takes no address. For a server, use vllm/NAME.")
        path = Path(name).expanduser()
        return Endpoint(kind, str(path.resolve()) if path.exists() else name, "", "")

    usual = _clean_address(kind, os.environ.get(provider.address_variable) or provider.address)
    address = _clean_address(kind, base_url) if base_url else usual
    if not address:
        raise InputError(
            f"Give the address of your Azure resource in --base-url or {provider.address_variable}."
        )
    variable, version = provider.key_variable, ""
    if kind == "azure":
        # As in the `openai` client, a Microsoft Entra token is preferred to a key.
        variable = _AZURE_TOKEN_VARIABLE if os.environ.get(_AZURE_TOKEN_VARIABLE) else variable
        version = "" if address.endswith("/v1") else os.environ.get("OPENAI_API_VERSION", "")
    key = os.environ.get(variable, "").strip() if trusted or address == usual else ""
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Set it again.")
    return Endpoint(kind, name, address, key, variable, version)


def can_batch(model: str) -> bool:
    return model.partition("/")[0] in ("openai", "azure", "vllm")


def same_kind(model: str, other: str) -> bool:
    """Whether two models may share an address by default. Each kind of server is sent a different key."""
    return model.partition("/")[0] == other.partition("/")[0]


def _clean_address(provider: str, address: str) -> str:
    if not address:
        return ""
    try:
        parts = urlsplit(address.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError(address)
    except ValueError:
        raise InputError(
            "The model's address must be a URL such as http://localhost:8000/v1. Check --base-url."
        ) from None
    if parts.username or parts.password or parts.query:
        raise InputError(
            "The model's address is saved with your results, so it may hold no password or query. "
            f"Put the key in {_PROVIDERS[provider].key_variable}."
        )
    path = parts.path.rstrip("/") or ("" if provider == "azure" else "/v1")
    return f"{parts.scheme}://{parts.netloc}{path}"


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
