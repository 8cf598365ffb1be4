"""Runs the libFuzzer targets. Each corpus grows in BUILD/corpus, and findings go beside it."""

import argparse
import hashlib
import io
import json
import os
import re
import struct
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests/import/mlir/samples"

# Larger inputs slow a fuzzer more than they teach it.
MAX_BYTES = 24_000
# The longest that one input may take, under the sanitizers on a busy machine.
TIMEOUT_SECONDS = 25


def programs(*patterns):
    folders = [SAMPLES, *filter(None, [os.environ.get("TENON_CASES")])]
    paths = [path for folder in folders for one in patterns for path in Path(folder).glob(one)]
    return [path.read_bytes() for path in paths]


def texts():
    files = programs("*.mlir", "spec/*.mlir", "verifier/*.mlir", "[fh]*/*/*.mlir")
    return [part for text in files for part in re.split(rb"// -----\s", text)]


def artifacts():
    return programs("*.mlirbc", "bytecode/*.bc", "formats/*/*.mlirbc")


def models():
    """A sample of ONNX's node tests."""
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    return [case.model.SerializeToString() for case in cases[::4]]


def pytorch_archives():
    """Without checksums, which would refuse every change, and without the stack traces."""
    import torch
    from torch import nn

    class Ledger(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.ones(3, 2).t())

        def forward(self, x):
            self.total[1:] += x[:1]
            return {"kept": x[x[:, 0] > 0]}

    class Branch(nn.Module):
        def forward(self, x):
            return torch.cond(x.shape[0] % 2 == 0, torch.sin, torch.cos, (x,))

    torch.serialization.set_crc32_options(False)
    for model in (Ledger(), Branch(), nn.Linear(3, 6), nn.GRUCell(3, 2), nn.Dropout()):
        shapes = [{0: torch.export.Dim.AUTO}]
        program = torch.export.export(model, (torch.ones(4, 3),), dynamic_shapes=shapes)
        for node in program.graph.nodes:
            node.meta.pop("stack_trace", None)
        torch.export.save(program, file := io.BytesIO())
        yield file.getvalue()


def containers():
    return programs("*.jaxexport", "formats/*/*.jaxexport")


def compiled(*flags):
    for name in ["sharded.mlir", "symbolic.jaxexport", "unused.jaxexport", "network.mlir"]:
        command = [ROOT / "build/tenon", "compile", SAMPLES / name, "-o", "-", *flags]
        yield subprocess.check_output(command)


def graphs():
    """Both sides of each test of a pass, a text with every construct, and whole programs."""
    for path in sorted(ROOT.glob("tests/optimize/*/*.txt")):
        yield from re.split(rb"(?m)^(?:===|---).*\n(?:\w+: .*\n)*", path.read_bytes())
    yield (ROOT / "tests/graph/every_construct.txt").read_bytes()
    for after in ("import", "plan_memory"):
        yield from compiled("--emit", "graph", "--after", after, "--whole-constants")


def module_descriptions(target):
    """A description holds the code: an ELF image, or portable bytecode."""
    quantized_and_derived = (ROOT / "tests/runtime/samples/lookup-v2.tenon").read_bytes()
    for module in [*compiled("--target", target), quantized_and_derived]:
        (size,) = struct.unpack_from("<Q", module, 16)
        yield module[64 : 64 + size]


def safetensors_files():
    header = {
        "__metadata__": {"format": "pt", "note": "\u00e9\n\U0001f600"},
        "h.0.w": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]},
        "step": {"dtype": "BF16", "shape": [], "data_offsets": [24, 26]},
    }
    packed = {"tenon.packed": "1", "tenon.source:w": "f32[2, 3]", "tenon.checksum:step": "ff"}
    packed |= {f"tenon.layout:{name}": "f32[2, 3] in rows" for name in ("h.0.w", "step")}
    for metadata in (header["__metadata__"], packed):
        text = json.dumps(header | {"__metadata__": metadata}).encode()
        yield struct.pack("<Q", len(text)) + text + bytes(26)
    yield json.dumps({"metadata": {"total_size": 26}, "weight_map": {"step": "absent"}}).encode()


def npy_files():
    for version, dtype, order in [(1, "<f4", "C"), (2, ">i8", "F"), (3, "?", "F"), (1, ">c8", "C")]:
        file = io.BytesIO()
        np.lib.format.write_array(file, np.ones((2, 3), dtype, order), version=(version, 0))
        yield file.getvalue()


def values():
    return b"2x2xf32=1,2,3,4 2x1xi1=[[true],[false]] 3xbf16=-inf 2xui4 i32=7 0xf8E5M2=".split()


# name: (program, seeds)
FUZZERS = {
    "text": ("syntax", texts),
    "bytecode": ("syntax", artifacts),
    "export": ("syntax", containers),
    "import-text": ("import", texts),
    "import-binary": ("import", lambda: artifacts() + containers()),
    "import-onnx": ("import", models),
    "import-pt2": ("import", pytorch_archives),
    "graph": ("graph", graphs),
    "loops": ("loops", lambda: compiled("--emit", "loops")),
    "module": ("module", lambda: module_descriptions("host")),
    "portable": ("module", lambda: module_descriptions("portable")),
    "safetensors": ("safetensors", safetensors_files),
    "npy": ("npy", npy_files),
    "value": ("value", values),
}


def run(name, build, seconds):
    program, seeds = FUZZERS[name]
    corpus = build / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in seeds():
        if len(seed) <= MAX_BYTES:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    command = [
        build / f"tests/fuzz/fuzz_{program}",
        f"-max_total_time={seconds}" if seconds else "-runs=0",
        f"-max_len={MAX_BYTES}",
        f"-timeout={TIMEOUT_SECONDS}",
        f"-artifact_prefix={corpus}-",
        corpus,
    ]
    result = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace")
    lines = [line for line in result.stderr.splitlines() if not re.match(r"#\d+\s", line)]
    print(f"{name}:", "\n".join(lines) if result.returncode else lines[-1], flush=True)
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(FUZZERS)}")
    parser.add_argument("--build", type=Path, default=ROOT / "build-sanitize-all")
    parser.add_argument("--seconds", type=int, default=60, help="for each; 0 replays the corpus")
    options = parser.parse_args()
    if unknown := set(options.names) - set(FUZZERS):
        parser.error(f"no fuzzer is called {unknown.pop()}")
    passed = [run(name, options.build, options.seconds) for name in options.names or FUZZERS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
