"""examples/llama.tfc against NumPy, on a small model with random weights."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

WIDTH, MLP_WIDTH, LAYERS, VOCABULARY = 64, 96, 2, 90
HEADS, KV_HEADS, HEAD_SIZE = 4, 2, 16
PROMPT = [5, 11, 89, 0, 42]
CONFIG = {
    "model_type": "llama",
    "hidden_size": WIDTH,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "num_hidden_layers": LAYERS,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1000,
    "eos_token_id": -1,
}


def random_weights():
    shapes = {"embed_tokens": (VOCABULARY, WIDTH), "norm": (WIDTH,)}
    for i in range(LAYERS):
        layer = {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,), "mlp.down_proj": (WIDTH, MLP_WIDTH)}
        layer |= {f"self_attn.{part}_proj": (WIDTH if part in "qo" else KV_HEADS * HEAD_SIZE, WIDTH) for part in "qkvo"}
        layer |= {f"mlp.{part}_proj": (MLP_WIDTH, WIDTH) for part in ("gate", "up")}
        shapes |= {f"layers.{i}.{name}": shape for name, shape in layer.items()}
    random = np.random.default_rng(0)
    weights = {}
    for name, shape in shapes.items():
        mean = 1 if len(shape) == 1 else 0  # A norm's gains are near 1.
        weights[name] = (random.normal(size=shape) / 4 + mean).astype(np.float32)
    return weights


def last_logits(w, tokens):
    def normalize(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w[name]

    def rope(x):
        angle = np.arange(len(tokens))[:, None] * CONFIG["rope_theta"] ** (np.arange(HEAD_SIZE // 2) * -2 / HEAD_SIZE)
        first, second = np.split(x, 2, axis=-1)
        pairs = (first + 1j * second) * np.exp(1j * angle)
        return np.concatenate([pairs.real, pairs.imag], axis=-1)

    x = w["embed_tokens"][tokens].astype(np.float64)
    for layer in (f"layers.{i}" for i in range(LAYERS)):
        h = normalize(x, f"{layer}.input_layernorm")
        q, k, v = (h @ w[f"{layer}.self_attn.{part}_proj"].T for part in "qkv")
        q, k, v = (t.reshape(len(x), -1, HEAD_SIZE).swapaxes(0, 1) for t in (q, k, v))  # [head, token, feature]
        k, v = (t.repeat(HEADS // KV_HEADS, axis=0) for t in (k, v))
        weight = np.tril(np.exp(rope(q) @ rope(k).swapaxes(1, 2) / HEAD_SIZE**0.5))
        mixed = (weight / weight.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
        x = x + mixed @ w[f"{layer}.self_attn.o_proj"].T
        h = normalize(x, f"{layer}.post_attention_layernorm")
        gate = h @ w[f"{layer}.mlp.gate_proj"].T
        up = h @ w[f"{layer}.mlp.up_proj"].T
        x = x + (gate / (1 + np.exp(-gate)) * up) @ w[f"{layer}.mlp.down_proj"].T
    return w["embed_tokens"] @ normalize(x[-1], "norm")


def test_greedy_decoding_with_a_cache_matches_decoding_without(tfc):
    w = random_weights()
    save_file({f"model.{name}.weight": x for name, x in w.items()}, "model.safetensors")
    Path("config.json").write_text(json.dumps(CONFIG))
    # In a vocabulary of bytes, U+0120 stands for a space, and the last two characters for "é".
    vocabulary = {f"\u0120\u0120{token}\u00c3\u00a9": token for token in range(VOCABULARY)}
    Path("tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    tokens = list(PROMPT)
    for _ in range(20):
        tokens.append(int(last_logits(w, tokens).argmax()))
    printed = tfc.output("run", tfc.root / "examples/llama.tfc", ".", 20, *PROMPT)
    assert printed == "".join(f"  {token}é" for token in tokens[len(PROMPT) :]) + "\n"
