"""The kinds of model: how the server of each is addressed, and the prices and limits that DSPy lists."""

import gzip
import json
import os
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..support import InputError
from .calls import ModelError

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM3-3B"
_AZURE_TOKEN = "AZURE_OPENAI_AD_TOKEN"
_ACCOUNT_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_OWN_SERVERS = ("local", "vllm", "ollama")


class _Provider(NamedTuple):
    concurrency: int
    key_variable: str = ""
    address: str = ""
    address_variable: str = ""


_PROVIDERS = {
    "local": _Provider(1),
    "openai": _Provider(16, "OPENAI_API_KEY", "https://api.openai.com/v1", "OPENAI_BASE_URL"),
    "azure": _Provider(8, "AZURE_OPENAI_API_KEY", "", "AZURE_OPENAI_ENDPOINT"),
    "anthropic": _Provider(8, "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1"),
    "gemini": _Provider(8, "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
    "openrouter": _Provider(16, "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    "vllm": _Provider(64, "VLLM_API_KEY", "http://localhost:8000/v1"),
    "ollama": _Provider(2, "OLLAMA_API_KEY", "http://localhost:11434/v1"),
}
_SERVICES = [provider.address for provider in _PROVIDERS.values() if provider.address.startswith("https")]


class Endpoint:
    """A model, and where it is served. The embedded model has no address until it is started.

    The arguments are as `Model` takes them. A `base_url` that is not `trusted` gets the key only if the
    environment names that address too. `listed` takes the place of the model's entry in DSPy's catalogue.
    """

    def __init__(
        self,
        name: str,
        base_url: str | None = None,
        *,
        trusted: bool = False,
        base_model: bool = False,
        context_tokens: int | None = None,
        listed: dict[str, Any] | None = None,
    ) -> None:
        self.provider, _, self.name = name.partition("/")
        if self.provider not in _PROVIDERS or not self.name:
            kinds = ", ".join(_PROVIDERS)
            raise InputError(
                f"Cannot read the model {name!r}. Write KIND/NAME, where KIND is one of {kinds}."
            )
        if self.provider == "local" and base_url:
            raise InputError("A local/ model takes no address. For a server, use vllm/NAME.")
        if self.provider == "local" and (path := Path(self.name).expanduser()).exists():
            self.name = str(path.resolve())
        self.base_model, self.context_tokens = base_model, context_tokens
        self.listed = catalogue_entry(name) if listed is None else listed

        self.concurrency, self.key_variable, default, variable = _PROVIDERS[self.provider]
        usual = self._cleaned(os.environ.get(variable) or default)
        self.address = self._cleaned(base_url or usual)
        # A company's service, which does not report a context's size. `openai/` may be any server.
        self.hosted = self.address in _SERVICES or self.provider not in (*_OWN_SERVERS, "openai")
        self.api_version = ""  # Only Azure's older, dated interface has one.
        if self.provider == "azure":
            if not self.address:
                raise InputError(f"Give the address of your Azure resource in --base-url or {variable}.")
            # As in the `openai` client, a Microsoft Entra token is preferred to a key.
            self.key_variable = _AZURE_TOKEN if os.environ.get(_AZURE_TOKEN) else self.key_variable
            self.api_version = "" if self.address.endswith("/v1") else os.getenv("OPENAI_API_VERSION", "")
        self.key = os.getenv(self.key_variable, "").strip() if trusted or self.address == usual else ""
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_variable} holds characters that no key has. Set it again.")

    def url(self, path: str) -> str:
        if path.startswith("/api/"):  # Ollama's own interface, beside the one that it copies from OpenAI.
            return self.address.removesuffix("/v1") + path
        if self.provider != "azure" or self.address.endswith("/v1"):
            return self.address + path
        root = self.address.removesuffix("/openai") + "/openai"
        if not self.api_version:
            return f"{root}/v1{path}"
        deployment = f"/deployments/{self.name}" if path.endswith("/completions") else ""
        return f"{root}{deployment}{path}{'&' if '?' in path else '?'}api-version={self.api_version}"

    def headers(self) -> dict[str, str]:
        """The headers that say who is calling."""
        if self.address in _SERVICES and not self.key:
            raise ModelError(f"Set {self.key_variable} to your key, or name another model with --model.")
        if self.api_version and self.key_variable != _AZURE_TOKEN:
            return {"api-key": self.key or "none"}
        headers = {"authorization": f"Bearer {self.key or 'none'}"}
        if self.provider == "openai" and self.key:
            # The `openai` client takes these from the environment too. They are meant for OpenAI alone.
            headers |= {name: os.environ[key] for name, key in _ACCOUNT_HEADERS.items() if key in os.environ}
            custom = re.findall(r"([^:\n]+):(.*)", os.getenv("OPENAI_CUSTOM_HEADERS", ""))
            headers |= {name.strip().lower(): value.strip() for name, value in custom}
        return headers

    def hide_key(self, text: str) -> str:
        """Servers quote a wrong key whole, or by its first and last characters."""
        if not self.key:
            return text
        by_start = re.escape(self.key[:7]) + r"[\w*.-]*"
        by_end = r"[\w-]*[*.]{3,}" + re.escape(self.key[-4:])
        return re.sub(f"{by_start}|{by_end}", "[key]", text.replace(self.key, "[key]"))

    def _cleaned(self, address: str) -> str:
        if not address:
            return ""
        try:
            parts = urlsplit(address.strip())
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError(address)
        except ValueError:
            raise InputError("Check --base-url. It must be a URL such as http://localhost:8000/v1.") from None
        if parts.username or parts.password or parts.query:
            raise InputError(
                "The model's address is saved with your results, so it may hold no password or query. "
                f"Put the key in {self.key_variable}."
            )
        path = parts.path.rstrip("/") or ("" if self.provider == "azure" else "/v1")
        return f"{parts.scheme}://{parts.netloc}{path}"


def can_batch(model: str) -> bool:
    return model.partition("/")[0] in ("openai", "azure", "vllm")


def same_kind(model: str, other: str) -> bool:
    """Whether two models may share an address by default. Each kind of server is sent a different key."""
    return model.partition("/")[0] == other.partition("/")[0]


@dataclass(frozen=True)
class Price:
    """US dollars per million tokens. Discounts for cached prompts are ignored, so sums err high."""

    prompt: float
    completion: float

    def of(self, prompt_tokens: float, completion_tokens: float) -> float:
        return (prompt_tokens * self.prompt + completion_tokens * self.completion) / 1e6


def known_price(model: str) -> Price | None:
    """The price of a model, named as `Model` takes it. A `local/` one is free."""
    entry = catalogue_entry(model)
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return Price(0, 0) if model.startswith("local/") else None
    prompt = entry["input_cost_per_token"]
    if model.startswith(("openai/", "azure/")):
        # Their newer models write prompts to their cache unasked, and charge more for those tokens.
        prompt = max(prompt, entry.get("cache_creation_input_token_cost", 0))
    return Price(prompt * 1e6, entry["output_cost_per_token"] * 1e6)


def catalogue_entry(model: str) -> dict[str, Any]:
    """What is listed of a model. An Azure deployment is found only if its owner kept the model's name."""
    provider, _, name = model.partition("/")
    entries = {} if provider in _OWN_SERVERS else _catalogue()
    entry = entries.get(model) or entries.get(name) or {}
    entry = entries.get(entry.get("alias_of"), entry)
    if provider == "anthropic":
        # Every Claude is able to think, but only some do so unasked.
        unasked = entry.get("thinking_always_on") or entry.get("thinking_on_by_default")
        entry = entry | {"supports_reasoning": bool(unasked)}
    return entry if entry.get("litellm_provider") == provider else {}


@cache
def _catalogue() -> dict[Any, Any]:
    # DSPy's own accessor first fetches a newer list from the internet.
    snapshot = files("dspy.clients.model_metadata").joinpath("snapshot.json.gz")
    return json.loads(gzip.decompress(snapshot.read_bytes()))
