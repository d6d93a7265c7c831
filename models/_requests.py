"""Convert between DSPy's requests and responses and our plain records."""

import re
from typing import Any

from dspy import lm15

from ._errors import ModelError
from ._reply import Call, Reply

_DEFAULT_MAX_TOKENS = 1024
_LONGEST_SCHEMA_NAME = 64


def to_call(request: lm15.Request) -> Call:
    messages = [{"role": "system", "content": str(request.system)}] if request.system else []
    for message in request.messages:
        texts = [part.text for part in message.parts if isinstance(part, lm15.TextPart)]
        if len(texts) < len(message.parts):
            raise ModelError("This engine sends text alone. For images or tools, use dspy.LM.")
        messages.append({"role": message.role, "content": "".join(texts)})
    config = request.config
    extensions: dict[str, Any] = dict(config.extensions or {})
    choices = tuple(extensions.pop("choices", ()))
    chosen = {"temperature": config.temperature, "top_p": config.top_p, "seed": config.seed}
    options = {name: value for name, value in chosen.items() if value is not None} | extensions
    if config.stop:
        options["stop"] = list(config.stop)
    if config.reasoning:
        options["reasoning_effort"] = "none" if config.reasoning.is_off else config.reasoning.effort
    response_format = _in_openai_form(config.response_format) if config.response_format else None
    return Call(messages, config.max_tokens or _DEFAULT_MAX_TOKENS, options, choices, response_format)


def to_response(request: lm15.Request, reply: Reply) -> lm15.Response:
    return lm15.Response(
        id=None,
        model=request.model,
        message=lm15.Message.assistant(lm15.TextPart(reply.text)),
        finish_reason=reply.finish,
        usage=lm15.Usage(input_tokens=reply.prompt_tokens, output_tokens=reply.completion_tokens),
    )


def _in_openai_form(wanted: dict[str, Any]) -> dict[str, Any]:
    if "schema" not in wanted:
        return dict(wanted)
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted.get("name", "reply"))[:_LONGEST_SCHEMA_NAME]
    described = {"name": name, "strict": wanted.get("strict", True), "schema": wanted["schema"]}
    return {"type": "json_schema", "json_schema": described}
