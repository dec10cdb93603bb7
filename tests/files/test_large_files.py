"""Files that are read and written piece by piece: their memory, shards, and entries of unknown types."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

SIDE = 4096
MATRIX_BYTES = 4 * SIDE * SIDE


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.safetensors"])
def test_loading_and_saving_take_little_more_than_the_tensors(tfc, name):
    def write(side):
        matrix = np.ones((side, side), "f4")
        if name == "a.safetensors":
            save_file({"x": matrix}, name)
        elif name == "a.npz":
            np.savez(name, matrix)
        else:
            np.save(name, matrix)

    write(2)
    idle = tfc.peak_memory(f"save('{name}', load('{name}'))")
    write(SIDE)
    assert tfc.peak_memory(f"save('{name}', load('{name}'))") - idle < 1.1 * MATRIX_BYTES


@pytest.mark.parametrize("device", ["cpu", "sim"])
@pytest.mark.parametrize("name, read", [("b.npz", np.load), ("b.safetensors", load_file)])
def test_arrays_of_several_pieces_keep_their_order(tfc, device, name, read):
    x = np.arange(2 * 1100 * 1001, dtype="i4").reshape(2, 1100, 1001)
    np.save("x.npy", x)
    np.save("swapped.npy", x.astype(">i4", order="F"))
    tfc.run(
        f"set_default_device('{device}')\n"
        "x = load('x.npy')\n"
        f"save('{name}', {{'x': x, 'swapped': load('swapped.npy'), 'view': swapaxes(x, 1, 2)[::-1]}})"
    )
    got = read(name)
    for key, want in {"x": x, "swapped": x, "view": x.swapaxes(1, 2)[::-1]}.items():
        np.testing.assert_array_equal(got[key], want)


def test_an_archive_with_a_changed_byte_is_refused(tfc):
    np.savez("a.npz", x=np.zeros(1000))
    whole = Path("a.npz").read_bytes()
    Path("a.npz").write_bytes(whole[:4000] + b"\1" + whole[4001:])
    assert "in 'x': it is damaged" in tfc.error("load('a.npz')")


def write_index(weight_map):
    Path("model").mkdir(exist_ok=True)
    save_file({"a": np.arange(2), "b": np.arange(3)}, "model/1.safetensors")
    save_file({"c": np.arange(4)}, "model/2.safetensors")
    Path("model/model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))


def test_shards_load_as_one_file(tfc):
    write_index({"a": "1.safetensors", "c": "2.safetensors", "b": "1.safetensors"})
    code = "print({name: x.tolist() for name, x in load('model/model.safetensors.index.json').items()})"
    assert tfc.run(code) == "{'a': [0, 1], 'b': [0, 1, 2], 'c': [0, 1, 2, 3]}\n"


@pytest.mark.parametrize(
    "weight_map, reason",
    [
        ({"a": "../model/1.safetensors"}, "is outside the folder"),
        ({"a": "/1.safetensors"}, "is outside the folder"),
        ({"a": "3.safetensors"}, "in the shard '3.safetensors': No such file"),
        ({"a": "2.safetensors"}, "in the shard '2.safetensors': it has no 'a'"),
        ({"a": "pytorch_model-1.bin"}, "is not a .safetensors file"),
        ({"a": 1}, "not the name of a file"),
        ([], "no weight_map"),
    ],
)
def test_a_bad_index_of_shards_is_refused(tfc, weight_map, reason):
    write_index(weight_map)
    assert reason in tfc.error("load('model/model.safetensors.index.json')")


@pytest.mark.parametrize("name, reason", [("a.safetensors", "F8_E4M3"), ("a.npz", "strings")])
@pytest.mark.parametrize("dtype", ["None", "f32"])
def test_an_entry_of_an_unknown_type_fails_only_when_it_is_used(tfc, name, reason, dtype):
    header = {
        "odd": {"dtype": "F8_E4M3", "shape": [2], "data_offsets": [0, 2]},
        "x": {"dtype": "U8", "shape": [2], "data_offsets": [2, 4]},
    }
    text = json.dumps(header).encode()
    Path("a.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + bytes(range(4)))
    np.savez("a.npz", odd=np.array(["a"]), x=np.array([2, 3]))
    loading = f"w = load('{name}', {dtype})\n"
    assert tfc.run(loading + "print(list(w), w['x'].tolist() == [2, 3])") == "['odd', 'x'] True\n"
    for use in ["w['odd'] + 1", "w['odd'].shape", "print(w['odd'])", "save('b.npz', w)", "jit(lambda v: v['odd'])(w)"]:
        message = tfc.error(loading + use)
        assert "bad.tfc:2:" in message and f"cannot load '{name}': in 'odd'" in message and reason in message
