"""A model of one op, and the random choices that generators make it from."""

import collections
import math
import random

import numpy as np
import onnx.defs
from onnx import TensorProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import (
    get_all_operator_schema,
    get_all_opkernel_def,
)

from onnx_graphs import MICROSOFT, Graph, onnx_runtime

OLDEST_OPSET, NEWEST_OPSET = 11, 26
NUMBERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float double bool".split()
FLOAT_EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5]
ORDERED_EDGES = FLOAT_EDGES[1:]  # where a NaN ends up in an order depends on where it starts
LARGE_FLOATS = [20.0, -20.0, 100.0, -100.0, 6e4, -6e4, 1e-4, 1e30, -1e30, 1e-30]

GENERATORS = {}
SCHEMAS = collections.defaultdict(dict)  # by op, and then by the opset that brought each
for schema in [*onnx.defs.get_all_schemas_with_history(), *get_all_operator_schema()]:
    if schema.domain in ("", MICROSOFT):
        SCHEMAS[f"{schema.domain}.{schema.name}".lstrip(".")].setdefault(
            schema.since_version, schema
        )

# Each op of the standard's domain, with each version for which ONNX Runtime has a kernel.
RUNTIME_VERSIONS = {
    (kernel.op_name, version)
    for kernel in get_all_opkernel_def()
    if kernel.provider == "CPUExecutionProvider" and not kernel.domain
    for version, schema in SCHEMAS.get(kernel.op_name, {}).items()
    if kernel.version_range[0] <= version <= kernel.version_range[1] and not schema.deprecated
}


def generates(ops="", microsoft=""):
    """A generator takes a Case, and returns the names of its results."""

    def register(generator):
        for op in [*ops.split(), *(f"{MICROSOFT}.{op}" for op in microsoft.split())]:
            GENERATORS[op] = generator
        return generator

    return register


class Symbolic(int):
    """A size that inputs declare by name."""

    name: str


class Case(Graph):
    """All of its choices follow from the op and the seed, but an old version may be asked for.

    A generator may set `tolerance`, which at 0 also tells the zeros apart, and `peer`. That is
    "reference", for onnx.reference, where ONNX Runtime contradicts the specification, and None
    where neither can be trusted. For an op that neither runs, it is the list of results.
    """

    def __init__(self, op, seed, version=None):
        self.random = random.Random(f"{op} {seed}")
        self.numbers = np.random.default_rng(self.random.getrandbits(64))
        self.domain, _, self.kind = op.rpartition(".")
        self.versions = {v: s for v, s in SCHEMAS[op].items() if not s.deprecated}
        # An op that is newer than ONNX Runtime is compared with onnx.reference.
        first = max((v for v in self.versions if v <= OLDEST_OPSET), default=0)
        usual = [v for v in self.versions if first <= v <= NEWEST_OPSET]
        is_old = version is not None or max(SCHEMAS[op]) not in self.versions
        version = version or self.pick(*usual or self.versions)
        self.schema = self.versions[version]
        last_opset = min((v - 1 for v in SCHEMAS[op] if v > version), default=OLDEST_OPSET)
        super().__init__(
            21 if self.domain else last_opset if is_old else max(version, OLDEST_OPSET)
        )
        self.tolerance = 1e-4
        self.declared = {}  # the types of some results, by name
        self.peer = "runtime" if self.opset <= NEWEST_OPSET else "reference"
        self.has_edges, self.has_symbols = self.chance(0.4), self.chance(0.5)
        self.dtype = self.type_of(self.schema.inputs[0].name) if self.schema.inputs else None
        results = GENERATORS[op](self)
        self.proto = self.model(*([results] if isinstance(results, str) else results))
        for output in self.proto.graph.output:
            if output.name in self.declared:
                element = helper.np_dtype_to_tensor_dtype(self.declared[output.name])
                output.type.tensor_type.elem_type = element

    # Choices

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def maybe(self, *choices):
        return self.pick(*choices) if self.chance() else None

    def flag(self):
        return self.pick(None, 0, 1, 1)

    def between(self, low, high):
        return self.random.randint(low, high)

    def several(self, count, low, high):
        return [self.between(low, high) for _ in range(count)]

    def spoiled(self, good, *bad):
        """Now and then a value that may have to be refused."""
        return self.pick(*bad) if self.chance(0.08) else good

    def type_of(self, port):
        """A type that the schema allows for an input or an output, or under a constraint's name."""
        ports = {p.name: p for p in [*self.schema.inputs, *self.schema.outputs]}
        allowed = {t.type_param_str: t.allowed_type_strs for t in self.schema.type_constraints}
        types = ports[port].types if port in ports else allowed[port]
        names = [n for n in [*NUMBERS, *["float"] * 3] if any(f"({n})" in t for t in types)]
        return helper.tensor_dtype_to_np_dtype(getattr(TensorProto, self.pick(*names).upper()))

    # Sizes and axes

    def symbolic(self, size):
        if not self.has_symbols or self.chance(0.3):
            return int(size)
        named = Symbolic(size)
        named.name = f"n{self.random.getrandbits(24)}"
        return named

    def size(self, least=0, most=19):
        """Mostly small, and sometimes more than a vector."""
        usual = self.pick(0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 7, 8, self.between(least, most))
        return self.symbolic(min(max(usual, least), most))

    def shape(self, least_rank=0, most_rank=4, least=0):
        return [self.size(least) for _ in range(self.between(least_rank, most_rank))]

    def broadcast_to(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.pick(0, 0, self.between(0, len(shape))) :]
        return [1 if self.chance(0.25) else size for size in kept]

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def axes(self, rank, least=0):
        chosen = self.random.sample(range(rank), self.between(least, rank))
        return [axis - self.pick(0, rank) for axis in chosen]

    # Operands

    def values(self, shape, dtype=None, edges=FLOAT_EDGES, scale=2):
        """With edges, a quarter of the floats are those, and integers reach their limits."""
        dtype = np.dtype(dtype or self.dtype)
        if dtype.kind == "b":
            return np.asarray(self.numbers.random(shape) < 0.5)
        if dtype.kind == "f":
            plain = self.numbers.standard_normal(shape) * scale
        else:
            limits = np.iinfo(dtype)
            plain = self.numbers.integers(max(limits.min, -9), 10, shape, dtype)
            edges = edges and [limits.min, limits.min + 1, limits.max - 1, limits.max]
        if self.has_edges and edges:
            few = self.random.sample(edges, 3)
            with np.errstate(over="ignore"):
                rare = self.numbers.choice(np.array(few, dtype), shape)
            plain = np.where(self.numbers.random(shape) < 0.25, rare, plain)
        return np.asarray(plain, dtype)

    def given(self, array, shape=None):
        """As an input, or as an initializer."""
        array = np.asarray(array)
        if self.chance(0.3 if self.inputs else 0.1):
            return array
        declared = shape and [getattr(size, "name", size) for size in shape]
        return self.input(f"x{len(self.inputs)}", array, declared)

    def tensor(self, shape, dtype=None, **how):
        return self.given(self.values(shape, dtype, **how), shape)

    def array(self, operand):
        return self.feeds[operand] if isinstance(operand, str) else np.asarray(operand)

    def evaluate(self, op, *operands, **attributes):
        """What ONNX Runtime makes of another op."""
        g = Graph()
        y = g.op(op, *map(self.array, operands), **attributes)
        return onnx_runtime(g.model(y)).run(None, {})[0]

    def plain(self, shape, dtype=None, scale=1):
        return self.tensor(shape, dtype, edges=None, scale=scale)

    def integers(self, shape, low, high, dtype=np.int64):
        """From `low` up to but not including `high`."""
        return self.given(self.numbers.integers(low, max(high, low + 1), shape, dtype), shape)

    def indices(self, shape, size, dtype=np.int64, least=None):
        """Of an axis of this size, and now and then one beyond it."""
        least = -size if least is None else least
        array = np.asarray(self.numbers.integers(least, max(size, least + 1), shape, dtype))
        if array.size:
            array.flat[-1] = self.spoiled(array.flat[-1], size, least - 1, np.iinfo(dtype).max)
        return self.given(array, shape)

    def sizes(self, numbers, dtype=np.int64):
        """A number or a list of them: constant, given, or computed from the shape of an input."""
        array = np.array(numbers, dtype)
        if self.chance(0.4):
            return array
        if self.chance() or not 0 < array.size < 9 or np.abs(array.astype(float)).max() > 1000:
            return self.given(array)
        shape = [0, *(self.symbolic(n) if n >= 0 else -n for n in array.ravel().tolist())]
        source = self.input(
            f"x{len(self.inputs)}", np.zeros(shape, bool), [getattr(n, "name", n) for n in shape]
        )
        found = self.op(
            "Gather", self.op("Shape", source), np.arange(array.size).reshape(array.shape) + 1
        )
        if array.min() < 0:
            found = self.op("Mul", found, np.where(array < 0, -1, 1))
        return self.cast(found, dtype)

    def cast(self, x, dtype):
        return self.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def apply(self, *inputs, outputs=1, **named):
        """The op itself. A keyword is an attribute or an input, whichever this opset makes it."""
        ports = [port.name for port in self.schema.inputs]
        inputs, attributes = list(inputs), {}
        for name, value in named.items():
            if name in self.schema.attributes:
                attributes[name] = None if isinstance(value, list) and not value else value
            elif name in ports and value is not None:
                inputs += [None] * (ports.index(name) + 1 - len(inputs))
                is_list = isinstance(value, list)
                inputs[ports.index(name)] = np.array(value, np.int64) if is_list else value
        while inputs and inputs[-1] is None and len(inputs) > self.schema.min_input:
            inputs.pop()
        return self.op(self.kind, *inputs, outputs=outputs, domain=self.domain, **attributes)

    def takes_input(self, name):
        return any(port.name == name for port in self.schema.inputs)

    def factors(self, shape):
        """Another shape of as many elements."""
        rest, found = math.prod(shape), []
        for _ in range(self.between(0, 3)):
            found.append(self.pick(*(n for n in range(1, 13) if rest % n == 0)))
            rest //= found[-1]
        return self.random.sample([*found, rest], len(found) + 1)
