#!/usr/bin/env python3
"""Compares the jagged functions, and their gradients, with FBGEMM's CPU ops on random rows."""

from collections.abc import Callable
from types import SimpleNamespace

import fbgemm_gpu  # noqa: F401  It registers torch.ops.fbgemm.
import numpy as np
import torch
from harness import Arrays, Verdict, command_line, run_script

fb = torch.ops.fbgemm
LENGTH = 9
Peer = Callable[[SimpleNamespace], torch.Tensor]

# For each function, tfc's expression and the peer's. Both see the inputs of `random_inputs` by name, and tfc also sees
# J, the jagged tensor of `v`.
CASES: dict[str, tuple[str, Peer]] = {
    "offsets_from_lengths": ("offsets_from_lengths(lengths)", lambda x: fb.asynchronous_complete_cumsum(x.lengths)),
    "jagged_to_padded": (
        f"jagged_to_padded(v, o, {LENGTH}, pad=2)",
        lambda x: fb.jagged_to_padded_dense(x.v, [x.o], [LENGTH], 2.0),
    ),
    "jagged_to_padded, two levels": (
        "jagged_to_padded(v, [outer, o], [3, 5])",
        lambda x: fb.jagged_to_padded_dense(x.v, [x.outer, x.o], [3, 5]),
    ),
    "padded_to_jagged": ("padded_to_jagged(dense, o)", lambda x: fb.dense_to_jagged(x.dense, [x.o])[0]),
    "jagged + dense": (
        "(J + dense).values",
        lambda x: fb.jagged_dense_elementwise_add_jagged_output(x.v, [x.o], x.dense)[0],
    ),
    "jagged * dense": ("(J * dense).values", lambda x: fb.jagged_dense_elementwise_mul(x.v, [x.o], x.dense)[0]),
    "softmax": ("softmax(J, axis=1).values", lambda x: fb.jagged_softmax(x.v, x.o, x.dense.shape[1])[0]),
    "a matrix for each row": (
        "(J @ matrices).values",
        lambda x: fb.jagged_dense_bmm(x.v, x.o, x.matrices, x.dense.shape[1])[0],
    ),
    "jagged_jagged_bmm": (
        "jagged_jagged_bmm(J, jagged(u, o))",
        lambda x: fb.jagged_jagged_bmm(x.v, x.u, x.o, x.dense.shape[1]),
    ),
    "a vector for each row": (
        "sum(J * dense[:, :, :1], axis=1)",
        lambda x: fb.batched_dense_vec_jagged_2d_mul(x.dense[:, :, 0].contiguous(), x.v, x.o),
    ),
    "row sums": ("sum(jagged(stop_gradient(v[:, 0]), o), axis=1)", lambda x: row_sums(x.v[:, 0].detach(), x.o)),
    "select_rows": ("select_rows(J, picks).values", lambda x: fb.jagged_index_select(x.v, x.lengths, x.picks)[0]),
    "slice_rows": (
        "slice_rows(jagged(v[:, 0], o), lengths // 3, 4).values",
        lambda x: fb.jagged_slice(x.v[:, 0].contiguous(), x.lengths, x.lengths // 3, 4)[0],
    ),
    "mask_entries": (
        "mask_entries(jagged(words, o), jagged(words % 3 > 0, o)).values",
        lambda x: fb.masked_select_jagged_1d(x.words, x.lengths, x.words % 3 > 0)[0],
    ),
    "embedding_bag, weighted": (
        "embedding_bag(table, words, o, weights=u[:, 0])",
        lambda x: bag(x, mode="sum", per_sample_weights=x.u[:, 0]),
    ),
    "embedding_bag, mean": ("embedding_bag(table, words, o, mode='mean')", lambda x: bag(x, mode="mean")),
}
FLOATS = ["v", "u", "dense", "matrices", "table"]


def row_sums(values: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    return fb.segment_sum_csr(1, offsets.int(), values.contiguous())


def bag(x: SimpleNamespace, **options: object) -> torch.Tensor:
    return torch.nn.functional.embedding_bag(x.words, x.table, x.o, include_last_offset=True, **options)


def random_inputs(seed: int) -> Arrays:
    random = np.random.default_rng(seed)
    rows, features = int(random.integers(2, 40)), int(random.integers(2, 20))
    lengths = random.integers(1, 30, rows) * (random.random(rows) < 0.8) + np.eye(1, rows, dtype=np.int64)[0]
    total, longest = int(lengths.sum()), int(lengths.max())
    shapes = [(total, features), (total, 5), (rows, longest, features), (rows, features, 7), (50, features)]
    return {name: random.normal(size=shape).astype(np.float32) for name, shape in zip(FLOATS, shapes, strict=True)} | {
        "lengths": lengths,
        "o": np.concatenate([[0], lengths.cumsum()]),
        "outer": np.sort(np.concatenate([[0, rows], random.integers(0, rows, 4)])),
        "picks": np.append(random.integers(0, rows, 11), 0),
        "words": random.integers(0, 50, total),
    }


def script(names: list[str]) -> str:
    """A result's gradient is that of its elements, weighted by the sines of their positions."""
    lines = [f"{name} = x['{name}']" for name in names]
    for k, (expression, _) in enumerate(CASES.values()):
        lines.append(f"""
@jit
def case({", ".join(FLOATS)}):
    J = jagged(v, o)
    result = {expression}
    weighted = result * sin(reshape(arange(result.size), result.shape))
    return [result] + grad(weighted, [{", ".join(FLOATS)}])
y['{k}'] = case({", ".join(FLOATS)})""")
    return "\n".join(lines)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    verdict = Verdict(1e-4)
    for seed in range(options.rounds):
        inputs = random_inputs(seed)
        got = run_script(options, script(list(inputs)), inputs)
        for k, (name, (_, peer)) in enumerate(CASES.items()):
            x = {key: torch.tensor(value, requires_grad=key in FLOATS) for key, value in inputs.items()}
            want = peer(SimpleNamespace(**x))
            verdict.compare(name, got[f"{k}.0"], want.detach())
            if not want.requires_grad:
                continue
            want.backward(torch.arange(want.numel()).reshape(want.shape).sin())
            for i, key in enumerate(FLOATS, 1):
                gradient = torch.zeros(x[key].shape) if x[key].grad is None else x[key].grad
                verdict.compare(f"{name}: gradients", got[f"{k}.{i}"], gradient)
    verdict.exit()


if __name__ == "__main__":
    main()
