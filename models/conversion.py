"""Convert the safetensors of SmolLM2 and SmolLM3 to GGUF, without torch."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import ml_dtypes  # noqa: F401  Teaches numpy bfloat16, which the weights are stored in.
import numpy as np
from gguf import GGMLQuantizationType as Precision
from safetensors import safe_open

from ..support import InputError, replacing, report_progress

_PIECE, _MOST_THREADS = 1 << 18, 8
# SmolLM3's own template makes it think at length, and holds the date, which would change its replies daily.
_TEMPLATE_WITHOUT_THINKING = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.role == 'assistant' %}<think>\n\n</think>\n{% endif %}{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n<think>\n\n</think>\n{% endif %}"
)


class _Family(NamedTuple):
    """llama.cpp's names for a family's layout and its way of splitting text, and how we store it."""

    architecture: str
    splitting: str
    precision: Precision
    template: str | None = None


# By the `model_type` and `vocab_size` in a model's config.json.
_FAMILIES = {
    ("llama", 49152): _Family("llama", "smollm", Precision.Q8_0),
    ("smollm3", 128256): _Family("smollm3", "smaug-bpe", Precision.Q4_0, _TEMPLATE_WITHOUT_THINKING),
}


def require_convertible(config: dict[str, Any], name: str) -> _Family:
    """Other families split text and lay out weights differently, and would give nonsense in silence."""
    family = _FAMILIES.get((str(config.get("model_type")), config.get("vocab_size", 0)))
    if family is None:
        raise InputError(
            f"{name} has no GGUF file, and only SmolLM2 and SmolLM3 models can be converted here. "
            "Name a GGUF file or a hub repository that has one, as in --model local/path/to/model.gguf."
        )
    return family


def convert_to_gguf(folder: Path, target: Path) -> None:
    config = _read_json(folder / "config.json")
    family = require_convertible(config, str(folder))
    with replacing(target) as scratch:
        writer = gguf.GGUFWriter(scratch, family.architecture)
        _add_shape(writer, config)
        _add_tokenizer(writer, folder, config, family)
        _add_weights(writer, folder, config, family.precision)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def _read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], family: _Family) -> None:
    tokenizer = _read_json(folder / "tokenizer.json")
    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    numbers = tokenizer["model"]["vocab"] | {text: token["id"] for text, token in added.items()}
    tokens = sorted(numbers, key=numbers.__getitem__)
    kinds = {
        text: gguf.TokenType.CONTROL if t["special"] else gguf.TokenType.USER_DEFINED
        for text, t in added.items()
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.splitting)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if template := family.template or _read_json(folder / "tokenizer_config.json").get("chat_template"):
        writer.add_chat_template(template)


def _add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any], precision: Precision) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    def converted(shard: Path, name: str) -> tuple[str, np.ndarray, Precision]:
        with safe_open(shard, "np") as tensors:
            weights = tensors.get_tensor(name)
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs; the hub's layout keeps each head's halves apart.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        # The embeddings also choose each next token, which 4 bits would blur.
        kind = Precision.F32 if weights.ndim == 1 else Precision.Q8_0 if "embed" in name else precision
        return names.get_name(name, try_suffixes=(".weight",)) or name, _quantized(weights, kind), kind

    shards = sorted(folder.glob("*.safetensors"))
    places = [(shard, name) for shard in shards for name in safe_open(shard, "np").keys()]  # noqa: SIM118
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        for done, (name, data, kind) in enumerate(threads.map(lambda place: converted(*place), places), 1):
            writer.add_tensor(name, data, raw_dtype=kind)
            report_progress("Converting the model, once", done, len(places))


def _quantized(weights: np.ndarray, kind: Precision) -> np.ndarray:
    if kind == Precision.F32:
        return weights.astype(np.float32)
    # Pieces that fit the processor's cache are far quicker than a whole tensor in 32 bits.
    flat = weights.ravel()
    pieces = (flat[at : at + _PIECE].astype(np.float32) for at in range(0, flat.size, _PIECE))
    return np.concatenate([gguf.quantize(piece, kind) for piece in pieces]).reshape(len(weights), -1)
