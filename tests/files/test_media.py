"""JPEG against Pillow, and WAV against SciPy."""

import struct
import wave
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import wavfile

PIXELS = np.random.default_rng(0).integers(0, 256, (37, 50, 3), dtype="u1")
# JPEG's markers.
START_OF_FRAME = b"\xff\xc0"
HUFFMAN_TABLE = b"\xff\xc4"
START_OF_SCAN = b"\xff\xda"
END_OF_IMAGE = b"\xff\xd9"


def loaded(tfc, call):
    tfc.run(f"save('out.npy', {call})")
    return np.load("out.npy")


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True, "subsampling": 0}])
def test_a_jpeg_has_the_pixels_that_pillow_decodes(tfc, mode, options):
    Image.fromarray(PIXELS).convert(mode).save("a.JPG", **options)
    want = np.array(Image.open("a.JPG").convert("L" if mode == "L" else "RGB"))
    np.testing.assert_array_equal(loaded(tfc, "load('a.JPG')"), want, strict=True)


def test_a_picture_loads_under_the_name_of_the_other_format(tfc):
    Image.fromarray(PIXELS).save("a.jpeg", format="PNG")
    np.testing.assert_array_equal(loaded(tfc, "load('a.jpeg')"), PIXELS)


def test_a_damaged_jpeg_is_refused(tfc):
    Image.fromarray(PIXELS).save("a.jpg")
    whole = Path("a.jpg").read_bytes()
    sizes = whole.index(START_OF_FRAME) + 5  # The offset of the height and the width.
    for damaged, reason in [
        (b"", "neither a PNG nor a JPEG"),
        (whole[:30], "cut off"),
        (whole[:-200], "cut off"),
        (whole[:-200] + END_OF_IMAGE, "premature end of data segment"),
        (whole[:sizes] + struct.pack(">HH", 60000, 60000) + whole[sizes + 4 :], "expands to more than 256 MiB"),
    ]:
        Path("a.jpg").write_bytes(damaged)
        message = tfc.error("load('a.jpg')")
        assert "cannot load 'a.jpg'" in message and reason in message


def test_a_jpeg_of_endless_scans_is_refused(tfc):
    Image.new("L", (8, 8)).save("a.jpg", progressive=True)
    whole = Path("a.jpg").read_bytes()
    # The first scan, made to hold all the bits of its coefficients, so that it may be repeated.
    start = whole.index(START_OF_SCAN)
    scan = whole[start : start + 9] + b"\0" + whole[start + 10 : whole.index(HUFFMAN_TABLE, start)]
    Path("a.jpg").write_bytes(whole[:start] + scan * 600 + END_OF_IMAGE)
    assert "more than 500 scans" in tfc.error("load('a.jpg')")


@pytest.mark.parametrize("shape", [(0,), (1000,), (500, 2)])
@pytest.mark.parametrize("dtype, zero, scale", [("u1", 128, 2**7), ("i2", 0, 2**15), ("i4", 0, 2**31), ("f4", 0, 1)])
def test_a_wav_has_its_scaled_samples_and_its_rate(tfc, shape, dtype, zero, scale):
    stored = (np.random.default_rng(0).uniform(-1, 1, shape) * scale + zero).astype(dtype)
    wavfile.write("a.wav", 22050, stored)
    want = (stored.astype("f8") - zero) / scale
    np.testing.assert_array_equal(loaded(tfc, "load('a.wav')"), want.astype("f4"), strict=True)
    np.testing.assert_array_equal(loaded(tfc, "load_sound('a.wav', f64)[0]"), want, strict=True)
    assert tfc.run("print(load_sound('a.wav')[1])") == "22050\n"


def test_a_wav_of_24_bits_and_unknown_length_loads(tfc):
    with wave.open("a.wav", "wb") as file:
        file.setparams((1, 3, 8000, 0, "NONE", ""))
        file.writeframes(b"\0\0\x40\0\0\x80")
    whole = Path("a.wav").read_bytes()
    # A program that streams a WAV writes this for the length of the file, at byte 4, and of the samples, at byte 40.
    unknown = b"\xff" * 4
    Path("a.wav").write_bytes(whole[:4] + unknown + whole[8:40] + unknown + whole[44:])
    assert tfc.run("print(load('a.wav').tolist())") == "[0.5, -1.0]\n"


def test_a_damaged_wav_or_an_integer_dtype_is_refused(tfc):
    wavfile.write("a.wav", 8000, np.zeros(100, "i2"))
    assert "i16 cannot hold" in tfc.error("load('a.wav', i16)")
    whole = Path("a.wav").read_bytes()
    for damaged, reason in [
        (b"", "not a WAV file"),
        (b"fLaC" + whole[4:], "not a WAV file"),
        (whole[:-50], "cut off"),
        (whole[:22] + b"\0\0" + whole[24:], "Channel count is zero"),
    ]:
        Path("a.wav").write_bytes(damaged)
        message = tfc.error("load('a.wav')")
        assert "cannot load 'a.wav'" in message and reason in message
