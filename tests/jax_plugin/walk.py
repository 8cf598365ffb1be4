"""Finds arguments for JAX's public functions, by trying some on XLA."""

import functools
import importlib
import inspect
import warnings

import jax
import jax.numpy as jnp
import numpy as np

from written_calls import CALLS

MODULES = """numpy numpy.linalg numpy.fft lax lax.linalg nn random scipy.special scipy.linalg
scipy.signal scipy.fft scipy.ndimage scipy.integrate scipy.cluster.vq scipy.stats""".split()

# These use files or settings, or give values that are not specified.
NOT_WALKED = set(
    """load save savez fromfile printoptions set_printoptions get_printoptions empty empty_like
    rng_uniform rng_bit_generator""".split()
)

QUICKLY = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    QUICKLY["xla_cpu_use_fusion_emitters"] = False

BY_NAME = {
    "shape": (2, 8),
    "sizes": (2,),
    "dtype": np.float32,
    "new_dtype": np.int32,
    "axis": 0,
    "dimension": 0,
    "axes": (0,),
    "dimensions": (0,),
    "permutation": (1, 0),
    "num_classes": 5,
    "reps": 2,
    "repeats": 2,
    "pad_width": 1,
}


def public_functions():
    stats = importlib.import_module("jax.scipy.stats")
    distributions = [f"scipy.stats.{n}" for n, m in vars(stats).items() if inspect.ismodule(m)]
    seen = set()
    for path in (*MODULES, *distributions):
        for name, value in sorted(vars(importlib.import_module(f"jax.{path}")).items()):
            is_function = callable(value) and not inspect.isclass(value)
            if is_function and name[0] != "_" and name not in NOT_WALKED and id(value) not in seen:
                seen.add(id(value))  # an alias counts once
                written = CALLS.get(f"{path}.{name}")
                yield f"{path}.{name}", functools.partial(written, value) if written else value


def sample(kind, position):
    random = np.random.default_rng(position)
    noise = random.uniform(0.05, 0.2, (4, 4)).astype(np.float32)
    return {
        "matrix": (noise + noise.T) / 2 + np.diag(np.float32([0.7, 0.4, 0.6, 0.5])),  # definite
        "signed": random.uniform(-3, 3, (4, 4)).astype(np.float32),
        "vector": random.uniform(0.1, 0.9, 4).astype(np.float32),
        "large": random.uniform(1.5, 5, 4).astype(np.float32),
        "scalar": np.asarray(random.uniform(0.2, 0.8), np.float32),
        "integers": random.integers(0, 4, 4, np.int32),
        "booleans": random.random(4) < 0.5,
        "complex": (noise + 1j * noise.T).astype(np.complex64),
        "list": [noise, noise.T],
        "number": 2 + position,
    }[kind]


FIRST = "matrix signed vector large scalar integers booleans complex list number".split()
# The kind of the first argument, and that of the others.
KINDS = [(kind, kind) for kind in FIRST] + [
    (first, other)
    for first in ("matrix", "vector", "integers", "booleans", "number")
    for other in ("vector", "integers", "number", "scalar")
    if first != other
]


def candidates(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return
    required = [p for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    if isinstance(function, jnp.ufunc):
        required = [inspect.Parameter("x", inspect.Parameter.POSITIONAL_ONLY)] * function.nin
    for first, other in KINDS if required else KINDS[:1]:
        positional, named, count = [], {}, 0
        for parameter in required:
            if parameter.name == "key":
                value = np.uint32([0, 7])
            elif parameter.name in BY_NAME:
                value = BY_NAME[parameter.name]
            else:
                value, count = sample(other if count else first, count), count + 1
            if parameter.kind == parameter.KEYWORD_ONLY:
                named[parameter.name] = value
            else:
                positional.append(value)
        if any(p.name == "shape" and p not in required for p in parameters):
            yield positional, {**named, "shape": (8, 4)}
        yield positional, named


def call_on(device, function, positional, named):
    """Its arrays, as NumPy's. It runs eagerly if it needs their values to trace."""
    leaves, tree = jax.tree.flatten((positional, named))

    def apply(arrays):
        filled = [arrays.get(i, leaf) for i, leaf in enumerate(leaves)]
        arguments, keywords = tree.unflatten(filled)
        return [x for x in jax.tree.leaves(function(*arguments, **keywords)) if is_array(x)]

    arrays = {i: leaf for i, leaf in enumerate(leaves) if isinstance(leaf, np.ndarray)}
    with jax.default_device(device), warnings.catch_warnings(action="ignore"):
        arrays = jax.device_put(arrays, device)
        try:
            results = jax.jit(apply, compiler_options=QUICKLY)(arrays)
        except jax.errors.ConcretizationTypeError:
            results = apply(arrays)
        assert all(x.devices() == {device} for x in results)
        return [np.asarray(jax.random.key_data(x) if is_key(x) else x) for x in results]


def is_array(x):
    return isinstance(x, jax.Array)


def is_key(x):
    return jnp.issubdtype(x.dtype, jax.dtypes.prng_key)


def find_calls(function, most):
    """Calls that XLA answers with some finite number, and its answers."""
    found, tried = [], set()
    for positional, named in candidates(function):
        if len(found) == most or repr(positional) in tried:
            continue
        call = functools.partial(call_on, function=function, positional=positional, named=named)
        try:
            expected = call(jax.devices("cpu")[0])
        except Exception:  # the arguments do not suit it
            continue
        tried.add(repr(positional))
        if any(np.isfinite(x).any() for x in expected):
            found.append((call, expected))
    return found
