"""Tensors on the command line and in .npy files."""

import ml_dtypes
import numpy as np
import pytest
from commands import BACKENDS, identity, tenon, write


def echo(type_, value, *flags, **options):
    return tenon("run", identity(type_), "--input", value, *flags, **options)


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        ("2x2xf32=1,2,3,4", "[[1, 2], [3, 4]]"),
        ("2x2xf32=1 2  3\n4", "[[1, 2], [3, 4]]"),
        ("2x2xf32=[[1, 2], [3, 4]]", "[[1, 2], [3, 4]]"),
        ("2x2xf32=[1 2][3 4]", "[[1, 2], [3, 4]]"),
        ("2x2xf32=1.5", "[[1.5, 1.5], [1.5, 1.5]]"),
        ("2x2xf32", "[[0, 0], [0, 0]]"),
        ("4xf32=.5,5.,+1,-1E3", "[0.5, 5, 1, -1000]"),
        ("3xf32=nan,inf,-Infinity", "[nan, inf, -inf]"),
        ("i32=-7", "-7"),
        ("ui64=18446744073709551615", "18446744073709551615"),
        ("i64=-9223372036854775808", "-9223372036854775808"),
        ("2xi4=-8,7", "[-8, 7]"),
        ("4xi1=true,False,1,0", "[true, false, true, false]"),
        ("2xbf16=1.5,-2", "[1.5, -2]"),
        ("3xcomplex<f32>=(1,2),3-4j,5", "[(1,2), (3,-4), (5,0)]"),
    ],
)
def test_a_value_is_printed_in_a_form_that_reads_back(value, printed):
    type_ = value.partition("=")[0]
    assert echo(type_, value).succeeds() == f"{type_}={printed}"
    echo(type_, value, f"--expect={type_}={printed}").succeeds()


@pytest.mark.parametrize(
    ("value", "phrase"),
    [
        ("2x3xi8=1,2", "2 elements are given, expected 6"),
        ("2x3xi8=", "0 elements are given"),
        ("2x3xi8=[[1,2],[3,4],[5,6]]", "the brackets do not agree"),
        ("2x3xi8=[1,2,3,4,5,6", "never closed"),
        ("2x3xi8=128", "from -128 to 127"),
        ("2x3xi8=1.5", "'1.5' is not an i8"),
        ("2x3xui8=-1", "from 0 to 255"),
        ("2x3xf16=70000", "outside the range of f16"),
        ("2x3xf4E2M1FN=7", "outside the range of f4E2M1FN"),
        ("2x3xf6E2M3FN=-7.75", "outside the range of f6E2M3FN"),
        ("2x3xf6E3M2FN=nan", "outside the range of f6E3M2FN"),
        ("2x3xint8=1", "unknown element type 'int8'"),
        ("7", "neither a .npy file nor a value"),
        ("absent.npy", "absent.npy: cannot open"),
        ("2x3xi8=@absent.bin", "absent.bin: cannot open"),
        ("999999999x999999999xi8", "out of memory"),
        ("99999999999x99999999999xi8", "out of memory"),
    ],
)
def test_a_bad_value_is_explained(value, phrase):
    echo("2x3xi8", value).fails("input 0", phrase)


def test_a_narrow_float_rounds_to_its_largest_value():
    assert echo("2xf4E2M1FN", "2xf4E2M1FN=6.9,-6.9").succeeds() == "2xf4E2M1FN=[6, -6]"


@pytest.mark.parametrize(
    ("element", "fits", "does_not"),
    [("i1", 1, 2), ("i2", 0xFE, 0xFD), ("i4", 0xF8, 0x10), ("ui4", 15, 0xFF), ("f6E2M3FN", 63, 64)],
)
def test_a_byte_that_is_no_narrow_element_is_refused(element, fits, does_not):
    type_ = f"2x{element}"
    for byte in (fits, does_not):
        array = np.array([0, byte], np.uint8)
        write("x.bin", array.tobytes())
        np.save("x.npy", array.view("?" if element == "i1" else "V1"))
        for value in (f"{type_}=@x.bin", "x.npy"):
            outcome = echo(type_, value)
            outcome.succeeds() if byte == fits else outcome.fails("element 1", f"of {element}")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("value", "found"), [("3x2xf32", "f32[3, 2]"), ("6xf32", "f32[6]"), ("2x3xf64", "f64[2, 3]")]
)
def test_an_input_of_another_type_is_named(backend, value, found):
    outcome = echo('2x3xf32 loc("pixels")', value, "--backend", backend)
    outcome.fails("input 0 (pixels)", f"is {found}, expected f32[2, 3]")


def test_raw_bytes_must_fill_the_type():
    write("raw.bin", np.int16([1, -2, 3]).tobytes())
    assert echo("3xi16", "3xi16=@raw.bin").succeeds() == "3xi16=[1, -2, 3]"
    echo("2xi16", "2xi16=@raw.bin").fails("raw.bin", "6 bytes, expected 4")
    echo("4xi16", "4xi16=@raw.bin").fails("raw.bin", "6 bytes, expected 8")


def test_a_large_result_is_abbreviated():
    assert echo("2000xi32", "2000xi32=1").succeeds() == "2000xi32=[1, 1, 1, ..., 1, 1, 1]"


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("endian", "<>")
def test_every_form_of_npy_is_read(version, order, endian):
    codes = {"i1": "?", "ui8": "u1", "i16": "i2", "i64": "i8", "f16": "f2", "f32": "f4"}
    codes |= {"f64": "f8", "complex<f32>": "c8", "complex<f64>": "c16"}
    numbers = np.arange(24).reshape(2, 3, 4) % 7
    arrays = [(numbers * (1 + 2j if "c" in c else 1)).astype(endian + c) for c in codes.values()]
    flags = []
    for i, array in enumerate(arrays):
        with open(f"{i}.npy", "wb") as file:
            np.lib.format.write_array(file, np.asarray(array, order=order), version)
        flags += [f"--input={i}.npy", f"--output=out{i}.npy"]
    tenon("run", identity(*(f"2x3x4x{name}" for name in codes)), *flags).succeeds()
    for i, array in enumerate(arrays):
        expected = array.astype(array.dtype.newbyteorder("="))
        np.testing.assert_array_equal(np.load(f"out{i}.npy"), expected, strict=True)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("bf16", ml_dtypes.bfloat16),
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
        ("f8E5M2", ml_dtypes.float8_e5m2),
        ("f4E2M1FN", ml_dtypes.float4_e2m1fn),
        ("i4", ml_dtypes.int4),
    ],
)
def test_types_that_numpy_lacks_cross_as_ml_dtypes_stores_them(backend, name, dtype):
    np.save("x.npy", np.array([-3, 0, 2]).astype(dtype))
    type_ = f"tensor<3x{name}>"
    program = f"""func.func @main(%x: {type_}) -> {type_} {{
        %0 = stablehlo.add %x, %x : {type_}
        return %0 : {type_} }}"""
    flags = ["--input=x.npy", "--output=y.npy", f"--expect=3x{name}=-6,0,4", "--backend", backend]
    tenon("run", write("twice.mlir", program), *flags).succeeds()
    assert np.load("y.npy").view(dtype).astype(int).tolist() == [-6, 0, 4]


@pytest.mark.parametrize("shape", [(), (1,), (0,), (2, 0, 3)])
def test_scalars_and_empty_arrays_cross(shape):
    array = np.ones(shape, np.float32)
    np.save("x.npy", array)
    echo("x".join([*map(str, shape), "f32"]), "@x.npy", "--output=y.npy").succeeds()
    np.testing.assert_array_equal(np.load("y.npy"), array, strict=True)


def test_runs_of_zeros_keep_their_neighbours():
    array = np.zeros(100_000, np.uint8)
    array[[0, 4095, 4096, 30_000, 70_001, -1]] = 1
    np.save("x.npy", array)
    echo("100000xui8", "x.npy", "--output=y.npy").succeeds()
    np.testing.assert_array_equal(np.load("y.npy"), array)


def test_npy_passes_through_pipes():
    first = echo("2xi32", "2xi32=4,5", "--output=-")
    assert echo("2xi32", "-", stdin=first.stdout).succeeds() == "2xi32=[4, 5]"


def test_a_truncated_npy_is_refused():
    np.save("x.npy", np.float32([1, 2]))
    with open("x.npy", "rb") as file:
        whole = file.read()
    for length in [0, 3, 7, 8, 9, 10, 40, 127, 128, len(whole) - 1]:
        echo("2xf32", write("cut.npy", whole[:length]), "--backend=reference").fails("cut.npy")


@pytest.mark.parametrize(
    ("save", "array", "phrase"),
    [
        (np.savez, np.float32([1, 2]), "ZIP archive"),
        (np.savetxt, np.float32([1, 2]), "expected a .npy file"),
        (np.save, np.array(["a", "b"]), "NumPy type 'U1', expected f32"),
        (np.save, np.array([None, 1]), "NumPy type 'O', expected f32"),
        (np.save, np.zeros(2, "f4,i4"), "records"),
    ],
)
def test_other_numpy_files_are_told_apart(save, array, phrase):
    with open("x.npy", "wb") as file:
        save(file, array)
    echo("2xf32", "x.npy").fails("x.npy", phrase)


def test_expect_names_the_first_difference_and_takes_tolerances():
    run = ["3xf32", "3xf32=1,2,3", "--expect=3xf32=1,2.01,3"]
    echo(*run).fails("result 0", "[1] is 2, expected 2.01")
    echo(*run, "--rtol=0.01").succeeds()
    echo(*run, "--atol=0.02").succeeds()
    echo("3xf32", "3xf32", "--expect=3xf64").fails("f32[3], expected f64[3]")
