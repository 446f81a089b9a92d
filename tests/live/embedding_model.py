# /// script
# requires-python = ">=3.11"
# dependencies = ["gguf", "huggingface-hub", "safetensors"]
# ///
"""Downloads all-MiniLM-L6-v2 and writes it as one GGUF file, which llama.cpp can serve."""

import json
import sys
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def add_shape(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)


def add_tokenizer(writer, folder):
    """llama.cpp marks the pieces that begin a word, where BERT marks those that go on with one."""
    pieces = json.loads((folder / "tokenizer.json").read_bytes())["model"]["vocab"]
    special = {piece for piece in pieces if piece.startswith("[") and piece.endswith("]")}
    ordered = sorted(pieces, key=pieces.get)
    marked = (
        one if one in special else one[2:] if one.startswith("##") else f"\u2581{one}" for one in ordered
    )
    writer.add_tokenizer_model("bert")
    writer.add_token_list(list(marked))
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL if one in special else kinds.NORMAL for one in ordered])
    writer.add_token_type_count(2)


def convert(target):
    folder = Path(
        snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"])
    )
    config = json.loads((folder / "config.json").read_bytes())
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "bert")
    add_shape(writer, config)
    add_tokenizer(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, weights in load_file(folder / "model.safetensors").items():
        if not name.startswith(("pooler.", "embeddings.position_ids")):
            writer.add_tensor(names.get_name(name, [".weight", ".bias"]), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(target)


if __name__ == "__main__":
    convert(Path(sys.argv[1]))
