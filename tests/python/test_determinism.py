"""Equal input gives equal output, wherever in memory the compiler happens to keep things.

Run as a script, this prints a digest of what each program compiles to.
"""

import hashlib
import json
import os
import sys
from pathlib import Path

import jax
from commands import LEDGER, V, W
from toolbox import output_of

import llama
import tenon
from onnx_graphs import Graph
from test_convolutions import block, images
from test_networks import LAYERS

TARGETS = ["x86-64-v4", "aarch64-linux+dotprod", "portable"]


def programs():
    yield "ledger", LEDGER, {"params": {"w": W, "v": V}}
    params = llama.random_params()
    yield "decoder", llama.export(params), {"params": params, "quantize": "int4"}
    g = Graph()
    yield "onnx", g.model(block(g, images(g, 32, 16, 16), 32)), {}
    for name, (layer, x) in LAYERS.items():
        gradient = jax.grad(lambda x, layer=layer: (layer(x) ** 2).sum())
        yield name, jax.jit(gradient).lower(x), {}


def digest(source, options):
    return hashlib.sha256(tenon.emit(source, "module", targets=TARGETS, **options)).hexdigest()


def test_the_order_of_addresses_and_of_threads_changes_nothing(tmp_path):
    def digests(environment, **options):
        environment |= {"PYTHONPATH": os.pathsep.join(sys.path)}
        printed = output_of(sys.executable, __file__, env=os.environ | environment, **options)
        return json.loads(printed)

    heap = tmp_path / "shuffled_heap.so"
    source = Path(__file__).with_name("shuffled_heap.c")
    output_of("clang-22", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", source, "-o", heap)
    one_cpu = [min(os.sched_getaffinity(0))]
    plain = digests({}, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))
    assert len(set(plain.values())) == len(LAYERS) + 3
    assert digests({"LD_PRELOAD": str(heap), "MALLOC_PERTURB_": "165"}) == plain


if __name__ == "__main__":
    print(json.dumps({name: digest(source, options) for name, source, options in programs()}))
