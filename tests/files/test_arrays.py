"""Array files, against NumPy, safetensors and Pillow."""

import gzip
import json
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
CUBE = np.arange(24).reshape(2, 3, 4)


def through_tfc(tfc, path):
    """The array that tfc loads from this file."""
    tfc.run(f"save('out.npy', load('{path}'))")
    return np.load("out.npy")


def assert_same(got, want):
    np.testing.assert_array_equal(got, want.astype(want.dtype.newbyteorder("=")), strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_loads_in_each_dtype_order_and_version(tfc, dtype):
    for version, order, layout in [(1, "<", "C"), (2, ">", "F"), (3, "<", "F")]:
        want = CUBE.astype(order + dtype, order=layout)
        with open("in.npy", "wb") as file:
            np.lib.format.write_array(file, want, version=(version, 0))
        assert_same(through_tfc(tfc, "in.npy"), want)


@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 0, 3)])
def test_npy_loads_scalars_and_empty_arrays_under_an_upper_case_name(tfc, shape):
    np.save("in.npy", np.ones(shape))
    Path("in.npy").rename("IN.NPY")
    assert_same(through_tfc(tfc, "IN.NPY"), np.ones(shape))


@pytest.mark.parametrize(
    "array, reason",
    [
        (np.array([{}]), "pickled"),
        (np.zeros(1, "i4,f4"), "structured"),
        (np.array([1j], np.clongdouble), "complex"),
        (np.array(["a"]), "strings"),
    ],
)
def test_npy_that_is_not_numbers_is_refused_by_name(tfc, array, reason):
    np.save("in.npy", array)
    assert reason in tfc.error("load('in.npy')")


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])])
def test_idx_loads_plain_or_from_one_or_two_gzip_members(tfc, pack):
    int16_code = 0x0B
    header = struct.pack(">2x2b3i", int16_code, CUBE.ndim, *CUBE.shape)
    Path("cube-idx3").write_bytes(pack(header + CUBE.astype(">i2").tobytes()))
    assert_same(through_tfc(tfc, "cube-idx3"), CUBE.astype("i2"))


@pytest.mark.parametrize(
    "name, write, read",
    [
        ("a.npz", lambda path, arrays: np.savez(path, **arrays), np.load),
        ("a.npz", lambda path, arrays: np.savez_compressed(path, **arrays), np.load),
        ("a.safetensors", lambda path, arrays: save_file(arrays, path, {"by": "test"}), load_file),
    ],
)
def test_named_tensors_survive_loading_and_saving(tfc, name, write, read):
    want = {f'é "{dtype}"/x': CUBE[:, :, :3].astype(dtype) for dtype in DTYPES} | {"empty": np.zeros((0, 2))}
    write(name, want)
    tfc.run(f"save('{name}', load('{name}'))")
    got = read(name)
    assert set(got) == set(want)
    for key in want:
        assert_same(got[key], want[key])


@pytest.mark.parametrize("name", ["a.npz", "a.safetensors"])
def test_a_nest_is_saved_by_its_paths(tfc, name):
    assert tfc.run(f"save('{name}', {{}})\nprint(load('{name}'))") == "{}\n"
    assert tfc.run(f"save('{name}', {{'w': [ones([1]), 2]}})\nprint(list(load('{name}')))") == "['w.0', 'w.1']\n"


def test_bf16_needs_safetensors(tfc):
    tfc.run("save('a.safetensors', {'x': array([1.5], bf16)})\nassert load('a.safetensors')['x'].dtype == bf16")
    assert "NumPy has no bf16" in tfc.error("save('a.npy', array([1.5], bf16))")


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "I;16"])
def test_png_survives_loading_and_saving(tfc, mode):
    if mode == "I;16":
        picture = Image.fromarray(CUBE[0].astype("u2") * 999)
    else:
        picture = Image.fromarray(CUBE.astype("u1")).convert(mode)
    picture.save("in.png")
    assert_same(through_tfc(tfc, "in.png"), np.array(picture))
    tfc.run("save('out.png', load('in.png'))")
    assert_same(np.array(Image.open("out.png")), np.array(picture))


def test_png_expands_a_palette_and_scales_floats(tfc):
    picture = Image.fromarray(CUBE[:, :, :3].astype("u1")).quantize(4)
    picture.save("in.png")
    assert_same(through_tfc(tfc, "in.png"), np.array(picture.convert("RGB")))
    tfc.run("save('out.png', array([[-1, 0.2, 1, 9, nan]]))")
    assert np.array(Image.open("out.png")).tolist() == [[0, 51, 255, 255, 0]]


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.safetensors", "a.png", "a.npy.gz"])
def test_a_missing_or_cut_file_is_an_error(tfc, name):
    assert f"bad.tfc:1:1: error: cannot load '{name}': No such file" in tfc.error(f"load('{name}')")
    plain = name.removesuffix(".gz")
    value = "{'x': ones([9, 9])}" if plain.endswith((".npz", ".safetensors")) else "ones([9, 9])"
    tfc.run(f"save('{plain}', {value})")
    whole = Path(plain).read_bytes()
    if name.endswith(".gz"):
        whole = gzip.compress(whole)
    for size in [0, 5, 30, len(whole) - 20]:
        Path(name).write_bytes(whole[:size])
        assert f"cannot load '{name}'" in tfc.error(f"load('{name}')")


@pytest.mark.parametrize(
    "header, reason",
    [
        ({"x": {"dtype": "F32", "shape": [1 << 40], "data_offsets": [0, 4]}}, "cut off"),
        ({"x": {"dtype": "F32", "shape": [-1], "data_offsets": [0, 4]}}, "not a size"),
        ({"x": {"dtype": "F8_E4M3", "shape": [5], "data_offsets": [0, 5]}}, "cut off"),
        ({"x": {"dtype": "U8", "shape": [3], "data_offsets": [0, 4]}}, "needs 3 bytes"),
        ({"x": 1}, "needs a dtype"),
        ({name: {"dtype": "F32", "shape": [], "data_offsets": [0, 4]} for name in "ab"}, "overlap"),
        (json.loads("[" * 50 + "]" * 50), "nests"),
    ],
)
def test_a_damaged_safetensors_header_is_refused(tfc, header, reason):
    text = json.dumps(header).encode()
    Path("a.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(4))
    assert reason in tfc.error("load('a.safetensors')")


def write_safetensors(ranges, data_size):
    """A safetensors file of u8 vectors, from a list of (name, begin, end)."""
    entries = [
        f'"{name}": ' + json.dumps({"dtype": "U8", "shape": [end - begin], "data_offsets": [begin, end]})
        for name, begin, end in ranges
    ]
    text = ("{" + ", ".join(entries) + "}").encode()
    Path("a.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(range(data_size)))


@pytest.mark.parametrize(
    "ranges, reason",
    [
        ([("a", 0, 4), ("b", 2, 6)], "'a' and 'b' overlap"),
        ([("a", 0, 2), ("b", 4, 8)], "the 2 bytes before 'b' belong to no tensor"),
        ([("a", 3, 8)], "the 3 bytes before 'a' belong to no tensor"),
        ([("a", 0, 5)], "its last 3 bytes belong to no tensor"),
        ([("a", 0, 8), ("a", 0, 8)], "repeats the key 'a'"),
        ([("a", 0, 4), ("\\u0061", 4, 8)], "repeats the key 'a'"),
    ],
)
def test_each_byte_of_safetensors_belongs_to_one_tensor(tfc, ranges, reason):
    write_safetensors(ranges, 8)
    assert reason in tfc.error("load('a.safetensors')")


def test_safetensors_may_list_its_tensors_in_any_order(tfc):
    write_safetensors([("a", 2, 3), ("z", 2, 2), ("b", 0, 2), ("dtype", 3, 3)], 3)
    want = {name: x.tolist() for name, x in sorted(load_file("a.safetensors").items())}
    assert tfc.run("print({name: x.tolist() for name, x in load('a.safetensors').items()})") == f"{want}\n"


def test_saved_safetensors_name_their_format(tfc):
    tfc.run("save('a.safetensors', {'x': ones([2])})")
    with safe_open("a.safetensors", "numpy") as file:
        assert file.metadata() == {"format": "pt"}


def test_an_archive_may_not_expand_without_bound(tfc):
    with zipfile.ZipFile("a.npz", "w", zipfile.ZIP_DEFLATED) as archive, archive.open("x.npy", "w") as member:
        for _ in range(320):
            member.write(bytes(1 << 20))
    assert "expands to more than" in tfc.error("load('a.npz')")
    Path("a.npy.gz").write_bytes(gzip.compress(bytes(320 << 20)))
    assert "expands to more than" in tfc.error("load('a.npy.gz')")


def test_a_failed_save_leaves_the_old_file(tfc):
    tfc.run("save('a.png', ones([2, 2]))")
    before = Path("a.png").read_bytes()
    assert "a picture is" in tfc.error("save('a.png', ones([2]))")
    assert "No such file" in tfc.error("save('nowhere/a.png', ones([2, 2]))")
    assert Path("a.png").read_bytes() == before
    assert not list(Path().glob("*.part"))
