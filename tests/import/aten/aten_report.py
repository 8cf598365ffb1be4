"""Runs PyTorch's own samples of its ops through Tenon, and says how much of core ATen is covered.

    python tests/import/aten/aten_report.py                 # everything, in about half an hour
    python tests/import/aten/aten_report.py --ops 'fft\\..*' --passes f32 gradients
    python tests/import/aten/aten_report.py --passes        # only the share of core ATen

It fails if a result is wrong. Run whole, it also fails if no sample reaches an imported op.
"""

import argparse
import collections
import itertools
import logging
import operator
import re
import sys

import torch

from aten_routes import Usage, name_of
from aten_samples import NAMES
from aten_sweep import PASSES, sweep
from tenon import _native
from tenon.torch_backend.decompositions import decompositions


def aten_op(name):
    packet, _, overload = name.partition(".")
    return operator.attrgetter(f"{packet}.{overload or 'default'}")(torch.ops.aten)


def core_ops():
    names = torch._C._dispatch_get_all_op_names()
    ops = [aten_op(name.removeprefix("aten::")) for name in names if name.startswith("aten::")]
    return sorted((op for op in ops if torch.Tag.core in op.tags), key=str)


def fate_of(op):
    """Under torch.compile. Tracing turns an op with `out=` into the one without."""
    name = name_of(op).removesuffix(".out")
    if name.startswith("sym_"):
        return "symbolic sizes"
    if name in _native.aten_ops():
        return "imported"
    is_composite = op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd)
    draws = torch.Tag.nondeterministic_seeded in op.tags
    return "decomposed" if (is_composite or op in decompositions()) and not draws else "left"


def print_coverage():
    fates = collections.defaultdict(list)
    for op in core_ops():
        fates[fate_of(op)].append(name_of(op))
    left = fates.pop("left")
    covered = sum(map(len, fates.values()))
    total = covered + len(left)
    kinds = ", ".join(f"{len(names)} {fate}" for fate, names in fates.items())
    print(f"core ATen: {covered} of {total} overloads ({covered / total:.1%}): {kinds}")
    print("left to PyTorch:", *left)


def run_sweep(cases):
    """Gives what went wrong, and what became of each op."""
    faults, usage = [], Usage()
    for pass_name, group in itertools.groupby(cases, operator.itemgetter(0)):
        counts = collections.Counter()
        for _, name in group:
            outcome = sweep(name, pass_name)
            counts += outcome.counts + collections.Counter(wrong=len(outcome.wrong))
            faults += [f"{pass_name}, {name}{wrong}" for wrong in outcome.wrong]
            usage.compiled |= outcome.usage.compiled
            usage.left |= outcome.usage.left
        print(f"{pass_name}:", ", ".join(f"{n} {kind}" for kind, n in counts.items()), flush=True)
    covered = {name_of(op) for op in core_ops() if fate_of(op) != "left"}
    faults += [
        f"{name} was left to PyTorch: {reason}"
        for name, reason in usage.left.items()
        if reason == "Tenon lacks it" and (name in covered or name.startswith("prims::"))
    ]
    return faults, usage


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--ops", default=".*", help="a pattern for the names of PyTorch's OpInfos")
    parser.add_argument("--passes", nargs="*", choices=PASSES, default=list(PASSES))
    parser.add_argument("--every", type=int, default=1, help="take every nth op of each pass")
    options = parser.parse_args()
    logging.disable(logging.ERROR)  # PyTorch logs each call that it cannot trace
    torch.set_num_threads(1)

    print_coverage()
    names = [name for name in NAMES if re.fullmatch(options.ops, name)]
    cases = list(itertools.product(options.passes, names))[:: options.every]
    faults, usage = run_sweep(cases)
    if len(cases) == len(PASSES) * len(NAMES):
        unreached = sorted(set(_native.aten_ops()) - usage.compiled)
        faults += [f"no sample reaches {name}" for name in unreached]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
