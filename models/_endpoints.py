"""How each kind of server is addressed, and what it can tell us about its model."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..support import InputError
from ._errors import ModelError
from ._objections import give_up_if_lasting

DEFAULT_MODEL = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct"
_OPENAI_ADDRESS = "https://api.openai.com/v1"
_AZURE_API_VERSION = "2024-10-21"
_SECONDS_TO_CONNECT = 5
# With the client's backing off, these take about 14 seconds, which lets a proxy or a replica restart.
RETRIES = 5


@dataclass(frozen=True)
class _Provider:
    concurrency: int
    key_variable: str = ""
    address_variable: str = ""
    address: str = ""


_PROVIDERS = {
    "local": _Provider(1),
    "openai": _Provider(16, "OPENAI_API_KEY", "OPENAI_BASE_URL", _OPENAI_ADDRESS),
    "azure": _Provider(8, "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT"),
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

    @property
    def concurrency(self) -> int:
        return _PROVIDERS[self.provider].concurrency

    @property
    def key_variable(self) -> str:
        return _PROVIDERS[self.provider].key_variable

    @property
    def root(self) -> str:
        """Where a server's own interface is, beside the one that it copies from OpenAI."""
        return self.address.removesuffix("/v1")

    @property
    def hosted(self) -> bool:
        """Whether this is OpenAI's own service, and not a server that copies its interface."""
        return self.provider == "azure" or self.address == _OPENAI_ADDRESS

    def hide_key(self, text: str) -> str:
        return text.replace(self.key, "[key]") if self.key else text


def resolve_endpoint(model: str, base_url: str | None, *, trusted: bool) -> Endpoint:
    """An address that is not `trusted` gets the key only if the user's own settings name it too."""
    kind, _, name = model.partition("/")
    provider = _PROVIDERS.get(kind)
    if provider is None or not name:
        raise InputError(
            f"Cannot read the model {model!r}. Write local/HF_ID, local/PATH, openai/NAME, "
            "azure/DEPLOYMENT, vllm/NAME or ollama/NAME."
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
    key = os.environ.get(provider.key_variable, "").strip() if trusted or address == usual else ""
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{provider.key_variable} holds characters that no key has. Set it again.")
    return Endpoint(kind, name, address, key)


def same_kind(model: str, other: str) -> bool:
    """Only then may two models share an address unasked, because each kind has a key of its own."""
    return model.partition("/")[0] == other.partition("/")[0]


def _clean_address(provider: str, address: str) -> str:
    if not address:
        return ""
    try:
        parts = urlsplit(address.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        parts, usable = None, False
    if not parts or not usable:
        raise InputError(
            "The model's address must be a URL such as http://localhost:8000/v1. Check --base-url."
        )
    if parts.username or parts.password or parts.query:
        raise InputError(
            "The model's address is saved with your results, so it may hold no password or query. "
            f"Put the key in {_PROVIDERS[provider].key_variable}."
        )
    path = parts.path.rstrip("/") or ("" if provider == "azure" else "/v1")
    return f"{parts.scheme}://{parts.netloc}{path}"


def open_client(endpoint: Endpoint, timeout: float, http_client: Any = None) -> Any:
    """An `openai` client that talks to this endpoint and to no other."""
    import openai

    if endpoint.address == _OPENAI_ADDRESS and not endpoint.key:
        raise ModelError(f"Set {endpoint.key_variable} to your key, or name another model with --model.")
    # Left empty, the client would take OpenAI's key from the environment and send it anywhere.
    key = endpoint.key or "none"
    own_account = endpoint.provider == "openai" and endpoint.key
    headers: dict[str, Any] = {} if own_account else dict.fromkeys(_account_headers(), openai.omit)
    options: dict[str, Any] = {
        "api_key": key,
        "max_retries": RETRIES,
        "timeout": openai.Timeout(timeout, connect=_SECONDS_TO_CONNECT),
        "default_headers": headers,
        # A redirect would take the problem, and Azure's key, to an address that the user never named.
        "http_client": http_client
        or openai.DefaultHttpxClient(follow_redirects=False, event_hooks={"response": [give_up_if_lasting]}),
    }
    if endpoint.provider == "azure" and not endpoint.address.endswith("/v1"):
        version = os.environ.get("OPENAI_API_VERSION", _AZURE_API_VERSION)
        return openai.AzureOpenAI(azure_endpoint=endpoint.address, api_version=version, **options)
    if not own_account:
        headers["Authorization"] = f"Bearer {key}"
    return openai.OpenAI(base_url=endpoint.address, **options)


def _account_headers() -> list[str]:
    """The client adds these from the environment, but they are meant for OpenAI alone."""
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    return ["OpenAI-Organization", "OpenAI-Project", *(line.partition(":")[0].strip() for line in custom)]


def ask_context(endpoint: Endpoint, client: Any) -> int | None:
    """The tokens that one request may hold, if the server says."""
    import openai

    name, root = endpoint.name, endpoint.root
    client = client.with_options(max_retries=0)
    try:
        if endpoint.provider == "ollama":
            # Only a loaded model has a context length, and a request with no prompt loads it.
            client.post(f"{root}/api/generate", cast_to=object, body={"model": name, "stream": False})
            loaded = client.get(f"{root}/api/ps", cast_to=object)["models"]
            return next(int(m["context_length"]) for m in loaded if m["name"] in (name, f"{name}:latest"))
        listed = client.get("/models", cast_to=object)["data"]
        entry = next((m for m in listed if m["id"] == name), listed[0])
        return int(entry.get("max_model_len") or entry["meta"]["n_ctx"])
    except (openai.APIError, LookupError, TypeError, AttributeError, ValueError, StopIteration):
        return None
