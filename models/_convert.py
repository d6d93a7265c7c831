"""Convert SmolLM2's safetensors to GGUF, without torch."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  Teaches numpy bfloat16, which the weights are stored in.
import numpy as np
from safetensors import safe_open

from ..support import InputError, replacing

_SMOLLM_VOCABULARY = 49152


def require_convertible(config: dict[str, Any], name: str) -> None:
    """Other families split text and lay out weights differently, and would give nonsense in silence."""
    if (config.get("model_type"), config.get("vocab_size")) != ("llama", _SMOLLM_VOCABULARY):
        raise InputError(
            f"{name} has no GGUF file, and only SmolLM2 models can be converted here. "
            "Name a GGUF file or a hub repository that has one, as in --model local/path/to/model.gguf."
        )


def convert_to_gguf(folder: Path, target: Path) -> None:
    config = _read_json(folder / "config.json")
    require_convertible(config, str(folder))
    with replacing(target) as scratch:
        writer = gguf.GGUFWriter(scratch, "llama")
        _add_shape(writer, config)
        _add_tokenizer(writer, folder, config)
        _add_weights(writer, folder, config)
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


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(folder / "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if template := _read_json(folder / "tokenizer_config.json").get("chat_template"):
        writer.add_chat_template(template)


def _add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for shard in sorted(folder.glob("*.safetensors")):
        with safe_open(shard, "np") as tensors:
            for name in tensors.keys():  # noqa: SIM118  Not a dict.
                weights = tensors.get_tensor(name).astype(np.float32)
                if count := heads.get(name.split(".")[-2]):
                    # llama.cpp rotates neighbouring pairs; the hub's layout keeps each head's halves apart.
                    weights = (
                        weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
                    )
                kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
                renamed = names.get_name(name, try_suffixes=(".weight",)) or name
                writer.add_tensor(renamed, gguf.quantize(weights, kind), raw_dtype=kind)
