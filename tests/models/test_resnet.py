"""examples/resnet.tfc against NumPy and Pillow, on a narrow model with random weights."""

import shutil

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from safetensors.numpy import save_file

CLASSES = 11
# Preprocessing scales a picture's shorter side to RESIZED, and cuts a square of CROP from the middle.
RESIZED, CROP = 235, 224
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
# Each block's name, channels in and out, and stride.
BLOCKS = [("layer1.0", 4, 4, 1), ("layer2.0", 4, 6, 2), ("layer2.1", 6, 6, 1), ("layer3.0", 6, 8, 2)]


def random_weights():
    random = np.random.default_rng(0)
    weights = {"fc.weight": random.normal(size=(CLASSES, 8)) / 4, "fc.bias": random.normal(size=CLASSES)}
    layers = [("conv1", "bn1", (4, 3, 7, 7))]
    for name, inputs, outputs, stride in BLOCKS:
        layers.append((f"{name}.conv1", f"{name}.bn1", (outputs, inputs, 3, 3)))
        layers.append((f"{name}.conv2", f"{name}.bn2", (outputs, outputs, 3, 3)))
        if stride == 2:
            layers.append((f"{name}.downsample.0", f"{name}.downsample.1", (outputs, inputs, 1, 1)))
    for conv, norm, shape in layers:
        weights[f"{conv}.weight"] = random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        for part in ["weight", "running_var"]:
            weights[f"{norm}.{part}"] = random.uniform(0.5, 1.5, shape[0])
        for part in ["bias", "running_mean"]:
            weights[f"{norm}.{part}"] = random.normal(size=shape[0]) / 4
    return {name: x.astype(np.float32) for name, x in weights.items()}


def windows(x, size, stride, fill):
    padded = np.pad(x, [(0, 0), (size // 2,) * 2, (size // 2,) * 2], constant_values=fill)
    return sliding_window_view(padded, (size, size), axis=(1, 2))[:, ::stride, ::stride]


def logits(w, x):
    def convolve(x, name, norm, stride=1):
        filters = w[f"{name}.weight"]
        y = np.einsum("chwij,ocij->hwo", windows(x, filters.shape[2], stride, 0), filters)
        y = (y - w[f"{norm}.running_mean"]) / np.sqrt(w[f"{norm}.running_var"] + 1e-5)
        return (y * w[f"{norm}.weight"] + w[f"{norm}.bias"]).transpose(2, 0, 1)

    x = convolve(x, "conv1", "bn1", stride=2).clip(0)
    x = windows(x, size=3, stride=2, fill=-np.inf).max((3, 4))  # Max pooling.
    for name, _, _, stride in BLOCKS:
        y = convolve(x, f"{name}.conv1", f"{name}.bn1", stride).clip(0)
        y = convolve(y, f"{name}.conv2", f"{name}.bn2")
        shortcut = x if stride == 1 else convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        x = (y + shortcut).clip(0)
    return w["fc.weight"] @ x.mean((1, 2)) + w["fc.bias"]


def preprocess(picture):
    width, height = (size * RESIZED // min(picture.size) for size in picture.size)
    left, top = round((width - CROP) / 2), round((height - CROP) / 2)
    resized = picture.convert("RGB").resize((width, height), Image.Resampling.BICUBIC)
    pixels = np.array(resized)[top : top + CROP, left : left + CROP] / 255
    return ((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)


def random_picture(shape):
    picture = Image.fromarray(np.random.default_rng(1).integers(0, 256, shape, np.uint8))
    picture.save("picture.png")
    return picture


@pytest.fixture
def weights(tfc):
    shutil.copy(tfc.root / "examples/resnet.tfc", ".")
    w = random_weights()
    save_file(w, "model.safetensors")
    return w


def test_the_likeliest_classes_are_printed_with_their_chances(tfc, weights):
    scores = np.exp(logits(weights, preprocess(random_picture((300, 411, 3)))))
    best = np.argsort(-scores)[:5]
    lines = [line.split(": ") for line in tfc.output("run", "resnet.tfc", ".", "picture.png").splitlines()]
    assert [name for name, _ in lines] == [f"class {number}" for number in best]
    assert [float(chance) for _, chance in lines] == pytest.approx(scores[best] / scores.sum(), abs=1e-4)


def test_one_trace_gives_the_logits_for_any_batch_and_size(tfc, weights):
    random = np.random.default_rng(2)
    batches = {"small": random.normal(size=(2, 3, 40, 33)), "large": random.normal(size=(3, 3, 70, 90))}
    np.savez("x.npz", **{name: x.astype(np.float32) for name, x in batches.items()})
    tfc.run("""
from resnet import load_model
model, x = load_model("."), load("x.npz")
small = model(x["small"])
before = counters()["traces"]
large = model(x["large"])
assert counters()["traces"] == before
save("y.npz", {"small": small, "large": large})
""")
    for name, batch in batches.items():
        np.testing.assert_allclose(np.load("y.npz")[name], [logits(weights, x) for x in batch], atol=1e-4)


@pytest.mark.parametrize("shape", [(500, 333, 3), (60, 97, 4), (240, 236), (235, 235, 2)], ids=str)
def test_preprocessing_gives_the_pixels_that_pillow_does(tfc, weights, shape):
    picture = random_picture(shape)
    tfc.run('from resnet import preprocess\nsave("x.npy", preprocess(load("picture.png")))')
    np.testing.assert_allclose(np.load("x.npy"), preprocess(picture), atol=1e-5)
