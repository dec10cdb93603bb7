"""SciPy and PyTorch on the CPU cases of ../sparse.tfc, with matrices of the same kinds. Prints each case's seconds."""

import timeit

import numpy as np
import scipy.sparse
import scipy.spatial
import torch

SIDE = 48
ROWS = SIDE**3
random = np.random.default_rng(0)


def laplacian():
    steps = [-SIDE * SIDE, -SIDE, -1, 0, 1, SIDE, SIDE * SIDE]
    return scipy.sparse.diags([-1.0, -1, -1, 6, -1, -1, -1], steps, (ROWS, ROWS), "csr", np.float32)


def with_lengths(lengths):
    height, count = len(lengths), lengths.sum()
    columns = (np.repeat(np.arange(height), lengths) + random.integers(-2048, 2048, count)) % height
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    parts = random.standard_normal(count, np.float32), columns.astype(np.int32), offsets.astype(np.int32)
    return scipy.sparse.csr_matrix(parts, (height, height))


def seconds_of(f, repeat=100):
    return min(timeit.repeat(f, number=1, repeat=repeat))


def fifty_rounds(a, b, add_scaled):
    x, residual, direction, error = 0 * b, b, b, b @ b
    for _ in range(50):
        image = a @ direction
        step = error / (direction @ image)
        x, residual, before = add_scaled(x, step, direction), add_scaled(residual, -step, image), error
        error = residual @ residual
        direction = add_scaled(residual, error / before, direction)
    return x


def report_product(name, a, width=()):
    x = random.standard_normal((a.shape[1], *width), np.float32)
    print(name, seconds_of(lambda: a @ x))


def main():
    power_law = np.minimum((1 - random.random(ROWS)) ** -0.9, ROWS).astype(int)
    cube = laplacian()
    report_product("laplacian", cube)
    for name, lengths in {
        "rows_of_3": np.full(2 * ROWS, 3),
        "rows_of_0_to_15": random.integers(0, 16, ROWS),
        "rows_of_27": np.full(ROWS // 4, 27),
        "rows_of_200": np.full(ROWS // 16, 200),
        "power_law": power_law,
        "power_law_sorted": np.sort(power_law),
        "one_long_row": np.where(np.arange(ROWS) == 5, 4 * ROWS, 3),
    }.items():
        report_product(name, with_lengths(lengths))
    report_product("transposed", cube.T)
    report_product("times_3_columns", cube, [3])
    report_product("times_32_columns", with_lengths(power_law), [32])

    b = random.standard_normal(ROWS, np.float32)
    print("sparse_cg/scipy", seconds_of(lambda: fifty_rounds(cube, b, lambda x, k, y: x + k * y), 10))
    in_torch = torch.sparse_csr_tensor(*map(torch.from_numpy, (cube.indptr, cube.indices, cube.data)), cube.shape)
    print("sparse_cg/torch", seconds_of(lambda: fifty_rounds(in_torch, torch.from_numpy(b), torch.addcmul), 10))

    points = random.random((100000, 3), np.float32)
    radius = (7.2 / len(points)) ** (1 / 3)
    print("neighbours", seconds_of(lambda: scipy.spatial.KDTree(points).query_pairs(radius, output_type="ndarray"), 3))


if __name__ == "__main__":
    main()
