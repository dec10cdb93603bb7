"""examples/sentence_service.cpp against NumPy, on a small model with random weights."""

import numpy as np
import pytest
from conftest import DEVICE, run
from safetensors.numpy import save_file
from scipy.special import erf, softmax

WIDTH, HEADS, VOCABULARY = 96, 12, 50
LAYER = "encoder.layer.0."


@pytest.fixture
def weights(tfc):
    random = np.random.default_rng(0)
    tables = {"word": VOCABULARY, "position": 128, "token_type": 2}
    w = {f"embeddings.{name}_embeddings.weight": random.normal(size=(rows, WIDTH)) for name, rows in tables.items()}
    layers = {f"{LAYER}attention.{name}": (WIDTH, WIDTH) for name in ("self.query", "self.key", "self.value")}
    layers |= {f"{LAYER}attention.output.dense": (WIDTH, WIDTH), f"{LAYER}attention.output.LayerNorm": (WIDTH,)}
    layers |= {f"{LAYER}intermediate.dense": (2 * WIDTH, WIDTH), f"{LAYER}output.dense": (WIDTH, 2 * WIDTH)}
    layers |= {f"{LAYER}output.LayerNorm": (WIDTH,), "embeddings.LayerNorm": (WIDTH,)}
    for name, shape in layers.items():
        mean = 1 if len(shape) == 1 else 0  # A norm's gains are near 1.
        w[f"{name}.weight"] = random.normal(size=shape) / 10 + mean
        w[f"{name}.bias"] = random.normal(size=shape[0]) / 10
    save_file({name: x.astype(np.float32) for name, x in w.items()}, "model.safetensors")
    return w


def embedding(w, ids):
    def dense(x, name):
        return x @ w[f"{LAYER}{name}.weight"].T + w[f"{LAYER}{name}.bias"]

    def normalize(x, name):
        return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * w[f"{name}.weight"] + w[f"{name}.bias"]

    word, position, kind = (w[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type"))
    x = normalize(word[ids] + position[: len(ids)] + kind[0], "embeddings.LayerNorm")
    parts = (dense(x, f"attention.self.{name}") for name in ("query", "key", "value"))
    q, k, v = (part.reshape(len(ids), HEADS, -1).swapaxes(0, 1) for part in parts)
    attended = (softmax(q @ k.mT / np.sqrt(WIDTH / HEADS), axis=2) @ v).swapaxes(0, 1).reshape(x.shape)
    x = normalize(x + dense(attended, "attention.output.dense"), f"{LAYER}attention.output.LayerNorm")
    hidden = dense(x, "intermediate.dense")
    gelu = hidden * (1 + erf(hidden / np.sqrt(2))) / 2
    x = normalize(x + dense(gelu, "output.dense"), f"{LAYER}output.LayerNorm")
    return x.mean(0) / np.linalg.norm(x.mean(0))


def test_it_embeds_as_numpy_does_and_serves_without_compiling(tfc, weights, monkeypatch):
    monkeypatch.setenv("TFC_DEVICE", DEVICE)
    service = tfc.build / "example-sentence_service"
    sentences = [np.random.default_rng(length).integers(0, VOCABULARY, length) for length in (15, 1, 128, 40)]
    save_file({"ids": np.concatenate(sentences), "offsets": np.cumsum([0, *map(len, sentences)])}, "batch.safetensors")
    run(service, "model.safetensors", "batch.safetensors", "out.npy")
    np.testing.assert_allclose(np.load("out.npy"), [embedding(weights, ids) for ids in sentences], atol=1e-5)
    assert "meanwhile: 0 traces, 0 plans, 0 compiles" in run(service, "model.safetensors", 400)
