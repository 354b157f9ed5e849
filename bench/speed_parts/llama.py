"""llama.cpp as a contender: llama GGUF THREADS flash|plain. It takes the jobs `pass` and `state`, as
speed_engine.cpp does. Or, to write the GGUF from what that program exports: llama GGUF EXPORT.
"""

import ctypes
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from speed_parts.peer import time_of
from speed_parts.race import take_turns

NORMS = {"input_layernorm": "attn_norm", "post_attention_layernorm": "ffn_norm"}
PROJECTIONS = {
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}
GGML_LOG_ERROR = 4


def write_gguf(file: Path, export: Path) -> None:
    """The vocabulary is cut to the prompt's few tokens, so that the language-model head costs nothing."""
    import gguf

    raw = np.memmap(export, mode="r")
    begin = 8 + int(raw[:8].view("<u8")[0])
    header = json.loads(raw[8:begin].tobytes())
    config = json.loads(header["__metadata__"]["config"])
    words, prompt = np.unique(np.array(header["__metadata__"]["prompt"].split(), int), return_inverse=True)
    layers, width = sum(name.endswith("q_proj.weight") for name in header), config["hidden_size"]
    head = width // config["num_attention_heads"]

    def tensor(module: str) -> Any:
        entry = header[f"model.{module}.weight"]
        assert entry["dtype"] == "BF16"
        first, last = entry["data_offsets"]
        values = np.array(raw[begin + first : begin + last].view("<u2"), np.uint32) << 16
        return values.view(np.float32).reshape(entry["shape"])

    unfinished = file.with_suffix(".unfinished")
    writer = gguf.GGUFWriter(unfinished, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_vocab_size(len(words))
    writer.add_tokenizer_model("none")

    def add_q8_0(name: str, values: Any) -> None:
        kind = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(f"{name}.weight", gguf.quantize(values, kind), raw_dtype=kind)

    add_q8_0("token_embd", tensor("embed_tokens")[words])
    writer.add_tensor("output_norm.weight", np.ones(width, np.float32))
    for layer in range(layers):
        for module, name in NORMS.items():
            writer.add_tensor(f"blk.{layer}.{name}.weight", tensor(f"layers.{layer}.{module}"))
        for module, name in PROJECTIONS.items():
            values = tensor(f"layers.{layer}.{module}")
            if name in ("attn_q", "attn_k"):
                # Its RoPE turns neighbours, where the checkpoint's pairs lie half a head apart.
                values = values.reshape(-1, 2, head // 2, width).swapaxes(1, 2).reshape(values.shape)
            add_q8_0(f"blk.{layer}.{name}", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    file.with_suffix(".json").write_text(json.dumps(prompt.tolist()))
    unfinished.rename(file)


def serve(file: Path, threads: int, flash: bool) -> None:
    import llama_cpp as lib

    def log(level: int, text: bytes, _: object) -> None:
        if level == GGML_LOG_ERROR:
            sys.stderr.buffer.write(text)

    logger = lib.llama_log_callback(log)
    lib.llama_log_set(logger, ctypes.c_void_p())
    lib.llama_backend_init()
    prompt = json.loads(file.with_suffix(".json").read_text())
    options = lib.llama_context_default_params()
    options.n_ctx = options.n_batch = options.n_ubatch = len(prompt)
    options.n_threads = options.n_threads_batch = threads
    options.flash_attn_type = int(flash)
    # Every token is an output, or the last layer would skip the others.
    options.embeddings = True
    options.pooling_type = lib.LLAMA_POOLING_TYPE_NONE
    model = lib.llama_model_load_from_file(bytes(file), lib.llama_model_default_params())
    context = model and lib.llama_init_from_model(model, options)
    if not context:
        sys.exit(f"{file}: llama.cpp could not load it; delete it")
    batch = lib.llama_batch_init(len(prompt), 0, 1)
    for i, token in enumerate(prompt):
        batch.token[i], batch.pos[i], batch.n_seq_id[i], batch.seq_id[i][0], batch.logits[i] = (
            token,
            i,
            1,
            0,
            1,
        )

    def decode() -> None:
        if lib.llama_decode(context, batch) != 0:
            sys.exit(f"{file}: llama.cpp could not run it")
        lib.llama_synchronize(context)

    def work(kind: str, tokens: int) -> list[float]:
        lib.llama_memory_clear(lib.llama_get_memory(context), False)
        batch.n_tokens = tokens
        time = time_of(decode)
        if kind == "pass":
            return [time]
        return list(lib.llama_get_embeddings_ith(context, tokens - 1)[: lib.llama_model_n_embd(model)])

    features = lib.llama_print_system_info().decode().removeprefix("CPU : ").split("|")
    take_turns(" ".join(each.split()[0] for each in features if each.strip().endswith("= 1")), work)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        write_gguf(Path(sys.argv[1]), Path(sys.argv[2]))
    else:
        serve(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "flash")
