"""The ways to run a list of calls. Each takes the tensors of all, and gives the results of all."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from unittest import mock

import torch
from torch._dynamo.backends.debugging import aot_eager
from torch._dynamo.source import ConstantSource
from torch._guards import TracingContext, tracing
from torch._ops import OpOverload
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

import tenon
from exported import plain
from tenon import _exported, _native, torch_backend
from tenon.torch_backend import placement
from tenon.torch_backend.program import Program


class RefusedError(Exception):
    """Tenon says that it cannot compile an exported program, which has no PyTorch to turn to."""


@dataclasses.dataclass
class Usage:
    compiled: set = dataclasses.field(default_factory=set)  # the names of ops
    left: dict = dataclasses.field(default_factory=dict)  # to PyTorch, with the reasons

    @contextlib.contextmanager
    def recording(self):
        """What torch.compile's back end does with each op."""
        add = Program._add

        def note_compiled(program, node):
            self.compiled.add(name_of(node.target))
            add(program, node)

        def note_left(node, reason):
            self.left[name_of(node.target)] = reason

        with (
            mock.patch.object(Program, "_add", note_compiled),
            mock.patch.object(placement, "_warn_once", note_left),
        ):
            yield


@dataclasses.dataclass
class Route:
    tenon: Callable  # takes Tenon's back end and a Usage first
    pytorch: Callable  # traces in the same way, and runs the graph with PyTorch's kernels


def name_of(op):
    return op.name().removeprefix("aten::") if isinstance(op, OpOverload) else str(op)


def in_eager(calls, inputs):
    torch.manual_seed(0)
    return _run_all(calls, inputs)


def on_fake_tensors(calls, inputs):
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        return [y.detach() for y in _run_all(calls, [mode.from_tensor(x) for x in inputs])]


def _run_all(calls, inputs):
    given = iter(inputs)
    return [y for call in calls for y in call.run(*[next(given) for _ in call.tensors])]


def _behind_dynamo(backend, symbolic, calls, inputs):
    """Calls a back end as Dynamo would. Dynamo itself would take most of the time."""

    def run_all(*tensors):
        return _run_all(calls, tensors)

    shapes = ShapeEnv(allow_scalar_outputs=False, allow_dynamic_output_shape_ops=False)
    mode = FakeTensorMode(shape_env=shapes, allow_non_fake_inputs=True)
    fakes = [
        mode.from_tensor(x, static_shapes=not symbolic, source=ConstantSource(f"x{i}"))
        for i, x in enumerate(inputs)
    ]
    sizes = [n for x in fakes for n in (*x.shape, *x.stride()) if isinstance(n, torch.SymInt)]
    symbols = list({n.node.expr: n for n in sizes if n.node.expr.is_Symbol}.values())
    graph = torch.fx.Graph()
    for i, example in enumerate([*symbols, *fakes]):
        graph.placeholder(f"x{i}").meta["example_value"] = example
    graph.output(graph.call_function(run_all, tuple(graph.nodes)[len(symbols) :]))
    with tracing(TracingContext(mode)):
        function = backend(torch.fx.GraphModule({}, graph), [*symbols, *fakes])
    torch.manual_seed(0)
    return list(function(*[n.node.hint for n in symbols], *inputs))


def _compiled(symbolic, backend, _, calls, inputs):
    compile_graph = functools.partial(torch_backend.compile_graph, options={"backend": backend})
    return _behind_dynamo(compile_graph, symbolic, calls, inputs)


def _export(calls, inputs):
    return torch.export.export(plain(lambda *tensors: _run_all(calls, tensors)), tuple(inputs))


def _exported_in_tenon(backend, usage, calls, inputs):
    program = _export(calls, inputs)
    with mock.patch.object(_exported, "_serialized", wraps=_exported._serialized) as serialize:
        try:
            main = tenon.compile(program, backend=backend).main
        except tenon.Error as error:
            if lacks := _native.find_aten_lacks(serialize(*serialize.call_args.args), True):
                raise RefusedError(lacks) from error
            raise
    usage.compiled |= {name_of(node.target) for node in serialize.call_args.args[0].graph.nodes}
    made = main(*inputs)
    # The inputs that it has updated in place follow the program's own results.
    results = (made if isinstance(made, tuple) else [made])[
        : len(program.graph_signature.user_outputs)
    ]
    return [_as_tensor(y) for y in results]


def _as_tensor(array):
    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(array)


ROUTES = {
    name: Route(
        functools.partial(_compiled, symbolic),
        functools.partial(_behind_dynamo, aot_eager, symbolic),
    )
    for name, symbolic in {"static": False, "symbolic": True}.items()
} | {
    "exported": Route(
        _exported_in_tenon, lambda calls, inputs: _export(calls, inputs).module()(*inputs)
    )
}
