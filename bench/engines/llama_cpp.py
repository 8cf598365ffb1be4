"""llama.cpp, built for this machine, with the same weights and its own quantizer."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np

from bench import llm, machine
from bench.workloads import Workload
from examples.llm import model

FORMATS = {
    "bf16": llama_cpp.LLAMA_FTYPE_MOSTLY_BF16,
    "int8": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0,
    "int4": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0,
}

_SILENCE = llama_cpp.llama_log_callback(lambda *_: None)
llama_cpp.llama_log_set(_SILENCE, ctypes.c_void_p())
llama_cpp.llama_backend_init()


def _write_f32(path: Path) -> None:
    config, _ = llm.model_at("bf16")
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocabulary)
    writer.add_context_length(config.context)
    writer.add_embedding_length(config.width)
    writer.add_feed_forward_length(config.hidden)
    writer.add_block_count(config.layers)
    writer.add_head_count(config.heads)
    writer.add_head_count_kv(config.key_heads)
    writer.add_rope_dimension_count(config.head_size)
    writer.add_rope_freq_base(config.rope_base)
    writer.add_layer_norm_rms_eps(config.epsilon)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.layers)
    rotated = tuple(model.projection(n, name) for n in range(config.layers) for name in "qk")
    for name, array in llm.f32_weights().items():
        if name.startswith(rotated):  # llama.cpp turns neighbours, and not the halves of a head
            halves = array.reshape(-1, 2, config.head_size // 2, config.width)
            array = halves.swapaxes(1, 2).reshape(array.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _model_file(precision: str) -> Path:
    def quantize(path: Path) -> None:
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = FORMATS[precision]
        if llama_cpp.llama_model_quantize(bytes(_model_file("f32")), bytes(path), options) != 0:
            raise RuntimeError(f"llama.cpp could not make {precision} weights")

    return llm.cached(f"{precision}.gguf", _write_f32 if precision == "f32" else quantize)


class Session:
    def __init__(self, precision: str) -> None:
        self._vocabulary = llm.model_at("bf16")[0].vocabulary
        defaults = llama_cpp.llama_model_default_params()
        self._model = llama_cpp.llama_model_load_from_file(bytes(_model_file(precision)), defaults)
        options = llama_cpp.llama_context_default_params()
        options.n_ctx = options.n_batch = options.n_ubatch = llm.CAPACITY
        options.n_threads = options.n_threads_batch = machine.threads()
        self._context = llama_cpp.llama_init_from_model(self._model, options)
        self._batch = llama_cpp.llama_batch_init(llm.CAPACITY, 0, 1)

    def __del__(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self._context)
        llama_cpp.llama_model_free(self._model)

    def read(self, tokens: np.ndarray, start: int, outputs: int = 1) -> np.ndarray:
        """Forgets all from `start` on, and gives the logits after each of the last `outputs`."""
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self._context), 0, start, -1)
        batch = self._batch
        batch.n_tokens = len(tokens)
        for i, token in enumerate(tokens):
            batch.token[i], batch.pos[i], batch.n_seq_id[i] = token, start + i, 1
            batch.seq_id[i][0], batch.logits[i] = 0, i >= len(tokens) - outputs
        if llama_cpp.llama_decode(self._context, batch) != 0:
            raise RuntimeError("llama.cpp could not decode")
        logits = llama_cpp.llama_get_logits(self._context)
        return np.ctypeslib.as_array(logits, (outputs, self._vocabulary))


def call(workload: Workload) -> Callable[[], Any] | None:
    if workload.precision is None:
        return None
    session = Session(workload.precision)
    if workload.prompt is not None:
        session.read(workload.prompt, 0)
    tokens, start = workload.inputs
    return lambda: session.read(tokens.reshape(-1), int(start))[0]
