"""Times examples/sentence_service.cpp beside ONNX Runtime, and checks that they agree.

    sentences.py build/example-sentence_service model.safetensors model.onnx

The weights are those of sentence-transformers/all-MiniLM-L6-v2, and the graph is Xenova/all-MiniLM-L6-v2's.
"""

import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from safetensors.numpy import save_file

ROUNDS = 3


def with_onnx(session: Any, sentences: list[Any]) -> tuple[Any, float]:
    """The embeddings and the median milliseconds. ONNX Runtime pads the batch to its longest sentence."""
    mask = np.arange(max(map(len, sentences))) < np.array([[len(ids)] for ids in sentences])
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate(sentences)
    inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}
    pooled = (session.run(None, inputs)[0] * mask[..., None]).sum(1)
    seconds = statistics.median(timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=21))
    return pooled / np.linalg.norm(pooled, axis=1, keepdims=True), 1000 * seconds


def with_tfc(service: str, weights: str, sentences: list[Any]) -> tuple[Any, float]:
    with tempfile.TemporaryDirectory() as folder:
        batch, output = Path(folder, "batch.safetensors"), Path(folder, "embeddings.npy")
        save_file({"ids": np.concatenate(sentences), "offsets": np.cumsum([0, *map(len, sentences)])}, batch)
        printed = subprocess.check_output([service, weights, batch, output], text=True)
        return np.load(output), float(printed.split()[-2])


def main(service: str, weights: str, graph: str) -> None:
    random = np.random.default_rng(0)
    session = onnxruntime.InferenceSession(graph)
    batches = {
        "1 sentence of 15 tokens": [15],
        "32 of 5 to 128 tokens, most of them short": list(np.geomspace(5, 128, 32).round().astype(int)),
        "32 of 5 to 128 tokens, spread evenly": list(np.linspace(5, 128, 32).round().astype(int)),
    }
    for name, lengths in batches.items():
        sentences = [random.integers(1000, 30000, length) for length in lengths]
        ours, theirs = [], []
        for _ in range(ROUNDS):
            got, time = with_tfc(service, weights, sentences)
            ours.append(time)
            want, time = with_onnx(session, sentences)
            theirs.append(time)
            np.testing.assert_allclose(got, want, atol=1e-5)
        print(f"{name}: tfc {min(ours):.2f} ms, ONNX Runtime {min(theirs):.2f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
