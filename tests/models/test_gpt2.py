"""examples/gpt2.tfc against NumPy, on a small model with random weights."""

import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

WIDTH, HEAD_SIZE, LAYERS, VOCABULARY = 128, 64, 2, 97
PROMPT = [5, 11, 96, 0, 42]


def random_weights():
    random = np.random.default_rng(0)
    weights = {"wte.weight": random.normal(size=(VOCABULARY, WIDTH)) / 4, "wpe.weight": random.normal(size=(64, WIDTH))}
    layers = {"ln_f": (WIDTH,)}
    for i in range(LAYERS):
        layers |= {f"h.{i}.ln_1": (WIDTH,), f"h.{i}.attn.c_attn": (WIDTH, 3 * WIDTH)}
        layers |= {f"h.{i}.ln_2": (WIDTH,), f"h.{i}.attn.c_proj": (WIDTH, WIDTH)}
        layers |= {f"h.{i}.mlp.c_fc": (WIDTH, 4 * WIDTH), f"h.{i}.mlp.c_proj": (4 * WIDTH, WIDTH)}
    for name, shape in layers.items():
        mean = 1 if len(shape) == 1 else 0  # A norm's gains are near 1.
        weights[f"{name}.weight"] = random.normal(size=shape) / 10 + mean
        weights[f"{name}.bias"] = random.normal(size=shape[-1]) / 10
    return {name: x.astype(np.float32) for name, x in weights.items()}


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def logits(w, tokens):
    def dense(x, name):
        return x @ w[f"{name}.weight"] + w[f"{name}.bias"]

    def normalize(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
        return x * w[f"{name}.weight"] + w[f"{name}.bias"]

    n = len(tokens)
    x = (w["wte.weight"][tokens] + w["wpe.weight"][:n]).astype(np.float64)
    for i in range(LAYERS):
        qkv = dense(normalize(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn")
        q, k, v = qkv.reshape(n, 3, -1, HEAD_SIZE).transpose(1, 2, 0, 3)  # Each is [head, token, feature].
        weight = np.tril(np.exp(q @ k.transpose(0, 2, 1) / np.sqrt(HEAD_SIZE)))
        mixed = weight / weight.sum(2, keepdims=True) @ v
        x = x + dense(mixed.transpose(1, 0, 2).reshape(n, WIDTH), f"h.{i}.attn.c_proj")
        h = dense(normalize(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc")
        x = x + dense(gelu(h), f"h.{i}.mlp.c_proj")
    return normalize(x, "ln_f") @ w["wte.weight"].T


@pytest.fixture
def weights(tfc):
    shutil.copy(tfc.root / "examples/gpt2.tfc", ".")
    w = random_weights()
    save_file({f"transformer.{name}": x for name, x in w.items()}, "model.safetensors")
    return w


def test_greedy_decoding_with_a_cache_matches_decoding_without(tfc, weights):
    tokens = list(PROMPT)
    for _ in range(20):
        tokens.append(int(logits(weights, tokens)[-1].argmax()))
    assert tfc.output("run", "gpt2.tfc", ".", 20, *PROMPT).split() == [str(t) for t in tokens[len(PROMPT) :]]


def test_a_longer_context_needs_no_new_trace(tfc, weights):
    tfc.run(f"""
from gpt2 import load_model
model, token = load_model("."), array([7])
save("first.npy", model(array({PROMPT})))
model(token)
before = counters()["traces"]
for _ in range(30):
    last = model(token)
assert counters()["traces"] == before
save("last.npy", last)
""")
    np.testing.assert_allclose(np.load("first.npy"), logits(weights, PROMPT), atol=1e-4)
    np.testing.assert_allclose(np.load("last.npy"), logits(weights, PROMPT + [7] * 31)[-1:], atol=1e-4)
