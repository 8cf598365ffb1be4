"""Runs `tenon` and `tenon-run` as a user would, and writes the files to give them."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("TENON_BUILD", ROOT / "build")).resolve()
BACKENDS = ["native", "portable", "reference"]

LEDGER = ROOT / "tests/runtime/samples/ledger.mlir"
W = np.arange(60, dtype=np.float32).reshape(3, 20)
V = W.reshape(20, 3)


@dataclass
class Outcome:
    status: int
    stdout: bytes
    stderr: str

    def succeeds(self):
        """Returns what was printed."""
        assert (self.status, self.stderr) == (0, ""), self.stderr
        return self.stdout.decode().strip()

    def json(self):
        return json.loads(self.succeeds())

    def fails(self, *phrases, status=1):
        assert self.status == status, self.stderr
        for phrase in ("error: ", *phrases):
            assert phrase in self.stderr


def execute(*command, stdin=b"", **options):
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, timeout=120, **options)
    return Outcome(done.returncode, done.stdout, done.stderr.decode(errors="replace"))


def tenon(*arguments, **options):
    return execute(BUILD / "tenon", *arguments, **options)


def tenon_run(*arguments, **options):
    return execute(BUILD / "tenon-run", *arguments, **options)


def write(name, contents):
    path = Path(name)
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def save_weights(arrays, path="w.safetensors"):
    save_file(arrays, path)
    return Path(path)


def identity(*types):
    """A program that returns its arguments. A type may be followed by attributes and a location."""
    parts = [text.partition(" ") for text in types]
    arguments = ", ".join(f"%a{i}: tensor<{t}> {rest}" for i, (t, _, rest) in enumerate(parts))
    results = ", ".join(f"tensor<{t}>" for t, _, _ in parts)
    values = ", ".join(f"%a{i}" for i in range(len(parts)))
    text = f"func.func @main({arguments}) -> ({results}) {{\n  return {values} : {results}\n}}\n"
    return write("identity.mlir", text)
