"""Products of few rows read a matrix that is an input where it lies, in either order."""

import numpy as np
import pytest

import tenon


def product(rows, depth, columns, axis, dtype="f32"):
    """The matrix has its depth along that axis."""
    x, y = f"tensor<{rows}x{depth}x{dtype}>", f"tensor<{rows}x{columns}x{dtype}>"
    w = f"tensor<{depth}x{columns}x{dtype}>" if axis == 0 else f"tensor<{columns}x{depth}x{dtype}>"
    return f"""func.func @main(%x: {x}, %w: {w}) -> {y} {{
      %0 = stablehlo.dot_general %x, %w, contracting_dims = [1] x [{axis}] : ({x}, {w}) -> {y}
      %1 = stablehlo.abs %0 : {y}
      return %1 : {y}
    }}"""


def check(function, rows, depth, columns, axis, dtype=np.float32):
    random = np.random.default_rng(rows)
    x, w = (
        random.integers(-3, 4, shape).astype(dtype) for shape in [(rows, depth), (depth, columns)]
    )
    np.testing.assert_array_equal(function(x, w.T.copy() if axis else w), abs(x @ w))


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "sizes",
    [(1, 515, 517), (2, 128, 3), (7, 300, 1100), (3, 515, 528), (5, 131, 70), (16, 256, 129)],
)
def test_sizes_need_not_fill_tiles(sizes, axis):
    check(tenon.compile(product(*sizes, axis), guard=True).main, *sizes, axis)


@pytest.mark.parametrize(
    ("name", "dtype"), [("f64", np.float64), ("f16", np.float16), ("i32", np.int32)]
)
@pytest.mark.parametrize("backend", ["native", "portable"])
def test_dot_products_take_any_type(name, dtype, backend):
    check(tenon.compile(product(3, 130, 21, 1, name), backend=backend).main, 3, 130, 21, 1, dtype)


def test_rows_that_are_not_known_choose_their_way_in_each_call():
    function = tenon.compile(product("?", 150, 70, 1), guard=True).main
    for rows in (1, 3, 4, 16, 17, 40):
        check(function, rows, 150, 70, 1)


def test_dot_products_copy_no_matrix():
    few, many = (tenon.emit(product(rows, 256, 256, 1), "loops") for rows in (4, 64))
    assert "right" in many
    assert "right" not in few
