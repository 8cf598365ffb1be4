"""Figures that are no race: the memory of weights, and what quantizing and host calls cost."""

import dataclasses
import functools
import json
import statistics
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np

import tenon
from bench import llm
from bench.machine import BUILD
from examples.llm import model
from examples.llm.config import GEMMA_7B, Config
from examples.llm.generated import write_weights
from tenon import kernel as tk

Figures = Iterator[tuple[str, str]]

CAPACITY = 128


def perplexity() -> Figures:
    from bench.engines.llama_cpp import Session  # only when it is wanted: it takes a while

    passages = llm.passages()
    results: dict[str, float] = {}

    def figure(name: str, surprises: list[np.ndarray]) -> tuple[str, str]:
        results[name] = value = float(np.exp(np.mean(surprises)))
        return f"Perplexity, {name}", f"{value:.3f}, {value / results['Tenon f32'] - 1:+.2%}"

    for precision in ("f32", "int8", "int4"):
        config, weights = llm.model_at(precision)
        score = jax.jit(functools.partial(model.surprise, config))
        program = score.lower(model.param_shapes(config), passages[0])
        module = tenon.compile(program, weights, quantize=llm.quantization(precision))
        yield figure(f"Tenon {precision}", [module.main(tokens) for tokens in passages])

    def surprise(session: Session, tokens: np.ndarray) -> np.ndarray:
        logits = session.read(tokens[:-1], 0, outputs=len(tokens) - 1)
        return np.asarray(-jax.nn.log_softmax(logits)[np.arange(len(logits)), tokens[1:]])

    for precision, name in (("int8", "Q8_0"), ("int4", "Q4_0")):
        session = Session(precision)
        yield figure(f"llama.cpp {name}", [surprise(session, tokens) for tokens in passages])


class Deployment:
    """A model of generated weights in a folder, and tenon-run to use it with."""

    def __init__(self, folder: str, config: Config, quantize: str | None = None) -> None:
        self.plain, self.packed = Path(folder, "plain.safetensors"), Path(folder, "packed")
        self.weight_bytes = write_weights(config, self.plain)
        self._module, self._peak = Path(folder, "model.tenon"), Path(folder, "peak")
        program = {"decode": model.export(config, CAPACITY)["decode"]}
        self._module.write_bytes(tenon.emit(program, "module", self.plain, quantize=quantize))
        cache = f"{config.key_heads}x{CAPACITY}x{config.head_size}xf32=0.01"
        values = ["i32=7", f"i32={CAPACITY - 1}", *[cache] * (2 * config.layers)]
        self._inputs = [f"--input={value}" for value in values]

    def run(self, verb: str, *flags: str | Path) -> tuple[str, int]:
        """Returns what was printed, and the peak of resident memory, mapped pages included."""
        # GNU time, because a child of this process would start with this process's peak.
        command: list[str | Path] = ["time", "--format=%M", f"--output={self._peak}"]
        command += [BUILD / "tenon-run", verb, self._module, *flags]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout, 1024 * int(self._peak.read_text())

    def pack(self) -> str:
        start = time.perf_counter()
        _, peak = self.run("pack", "--params", self.plain, "-o", self.packed)
        return f"{_megabytes(peak)} at peak, {time.perf_counter() - start:.1f} s"

    def peak(self, weights: Path) -> int:
        return self.run("run", "--params", weights, *self._inputs)[1]

    def predicted_peak(self) -> int:
        return int(json.loads(self.run("inspect", "--json")[0])["memory"]["peak_bytes"])

    def timing(self) -> dict[str, float]:
        printed, _ = self.run("bench", "--params", self.packed, "--json", *self._inputs)
        return dict(json.loads(printed))


def _megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"


def _seconds_to_read(path: Path) -> float:
    buffer, start = bytearray(1 << 20), time.perf_counter()
    with path.open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    return time.perf_counter() - start


def gemma_two_layers() -> Figures:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        gemma = Deployment(folder, dataclasses.replace(GEMMA_7B, layers=2, dtype="float32"))
        yield "Two layers of Gemma-7b, f32: weights", _megabytes(gemma.weight_bytes)
        yield "  `pack`", gemma.pack()
        yield "  Peak that `inspect` predicts", _megabytes(gemma.predicted_peak())
        for when, weights in (("load", gemma.plain), ("deploy", gemma.packed)):
            peak = gemma.peak(weights)
            ratio = f"{peak / gemma.weight_bytes:.3f}x the weights"
            yield f"  Peak, packed at {when} time", f"{_megabytes(peak)}, {ratio}"
        load = statistics.median(gemma.timing()["load_ms"] for _ in range(3))
        read = 1e3 * min(_seconds_to_read(gemma.packed) for _ in range(2))
        yield "  Loading the packed module", f"{load:.1f} ms; reading its file takes {read:.0f} ms"


def gemma_whole() -> Figures:
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        gemma = Deployment(folder, GEMMA_7B, "int4")
        yield "Gemma-7b, bf16: weights", _megabytes(gemma.weight_bytes)
        yield "  `pack` to int4", gemma.pack()
        yield "  Peak that `inspect` predicts", _megabytes(gemma.predicted_peak())
        yield "  Peak of a decode", _megabytes(gemma.peak(gemma.packed))
        yield "  Time of a decode", f"{gemma.timing()['median_ms']:.0f} ms"


def host_call() -> Figures:
    tenon.load_plugin(BUILD / "bench" / "libtenon_bench.so")
    sums = tk.compute((1024, 1024), lambda i, j: tk.call("add", i, j))
    kernel = tk.build(tk.Schedule([], [sums]))
    assert (kernel() == np.add.outer(range(1024), range(1024))).all()
    seconds = statistics.median(timeit.repeat(kernel, number=1, repeat=31))
    yield "A call of a host function in C", f"{seconds / 1024**2 * 1e9:.1f} ns"


@dataclasses.dataclass(frozen=True)
class Report:
    name: str
    measure: Callable[[], Figures]
    is_default: bool = True


REPORTS = (
    Report("kernel host call", host_call),
    Report("llm perplexity", perplexity),
    Report("memory, gemma layers", gemma_two_layers),
    Report("gemma-7b", gemma_whole, is_default=False),  # it needs 23 GB of disk
)
