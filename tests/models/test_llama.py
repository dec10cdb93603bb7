"""examples/llama.tfc against NumPy, on a small model with random weights."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

WIDTH, HEADS, GROUPS, DEPTH, LAYERS, WORDS, PROMPT = 64, 4, 2, 16, 2, 90, [5, 11, 89, 0, 42]
CONFIG = {"model_type": "llama", "hidden_size": WIDTH, "num_attention_heads": HEADS, "num_key_value_heads": GROUPS}
CONFIG |= {"num_hidden_layers": LAYERS, "rms_norm_eps": 1e-5, "rope_theta": 1000, "eos_token_id": -1}


def random_weights():
    shapes = {"embed_tokens": (WORDS, WIDTH), "norm": (WIDTH,)}
    for i in range(LAYERS):
        layer = {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,), "mlp.down_proj": (WIDTH, 96)}
        layer |= {f"self_attn.{part}_proj": (WIDTH if part in "qo" else GROUPS * DEPTH, WIDTH) for part in "qkvo"}
        layer |= {f"mlp.{part}_proj": (96, WIDTH) for part in ("gate", "up")}
        shapes |= {f"layers.{i}.{name}": shape for name, shape in layer.items()}
    random = np.random.default_rng(0)
    return {
        name: (random.normal(size=shape) / 4 + (len(shape) == 1)).astype(np.float32) for name, shape in shapes.items()
    }


def last_logits(w, tokens):
    def normalize(x, name):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w[name]

    def turned(x):
        angle = np.arange(len(tokens))[:, None] * 1000 ** (np.arange(DEPTH // 2) * -2 / DEPTH)
        first, second = np.split(x, 2, axis=-1)
        pairs = (first + 1j * second) * np.exp(1j * angle)
        return np.concatenate([pairs.real, pairs.imag], axis=-1)

    x = w["embed_tokens"][tokens].astype(np.float64)
    for layer in (f"layers.{i}" for i in range(LAYERS)):
        h = normalize(x, f"{layer}.input_layernorm")
        q, k, v = ((h @ w[f"{layer}.self_attn.{p}_proj"].T).reshape(len(x), -1, DEPTH).swapaxes(0, 1) for p in "qkv")
        k, v = (t.repeat(HEADS // GROUPS, axis=0) for t in (k, v))
        weight = np.tril(np.exp(turned(q) @ turned(k).swapaxes(1, 2) / DEPTH**0.5))
        mixed = (weight / weight.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
        x = x + mixed @ w[f"{layer}.self_attn.o_proj"].T
        gate, up = (
            normalize(x, f"{layer}.post_attention_layernorm") @ w[f"{layer}.mlp.{p}_proj"].T for p in ("gate", "up")
        )
        x = x + (gate / (1 + np.exp(-gate)) * up) @ w[f"{layer}.mlp.down_proj"].T
    return w["embed_tokens"] @ normalize(x[-1], "norm")


def test_greedy_decoding_with_a_cache_matches_decoding_without(tfc):
    w = random_weights()
    save_file({f"model.{name}.weight": x for name, x in w.items()}, "model.safetensors")
    Path("config.json").write_text(json.dumps(CONFIG))
    # In a vocabulary of bytes, U+0120 stands for a space, and the last two characters for "é".
    vocabulary = {f"\u0120\u0120{token}\u00c3\u00a9": token for token in range(WORDS)}
    Path("tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    tokens = list(PROMPT)
    for _ in range(20):
        tokens.append(int(last_logits(w, tokens).argmax()))
    printed = tfc.output("run", tfc.root / "examples/llama.tfc", ".", 20, *PROMPT)
    assert printed == "".join(f"  {token}é" for token in tokens[len(PROMPT) :]) + "\n"
