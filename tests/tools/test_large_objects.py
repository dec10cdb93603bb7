"""`tfc compile` with ranges of sizes, and with a file of weights."""

from pathlib import Path

import numpy as np
import pytest
from conftest import DEVICE, link_with_runtime, run
from safetensors.numpy import load_file, save_file

TABLE = """\
table = variable(ones([ROWS, 16]))
scale = arange(16).astype(f32)
turn = variable(ones([2]).astype(c128))
optimizer = sgd([table], lr=0.5)

@jit
def step(ids: i64[n]):
    turn.assign(turn * 2)
    return optimizer.step(sum(embedding(ids, table) * scale))
"""

# `main [WEIGHTS [OTHER]]` prints the losses of three steps, and then its peak memory in MB. With OTHER, it moves that
# file over WEIGHTS while the model is open.
TRAIN = """\
#include <stdio.h>
#include <sys/resource.h>
#include "net.h"

int main(int count, char** words) {
  tfc_model* model = (tfc_model*)1;
  const tfc_status status = count > 1 ? net_open_with_weights(words[1], NULL, &model) : net_open(NULL, &model);
  if (status != TFC_OK) return printf("status %d, model %d: %s\\n", status, model != NULL, tfc_last_error()) < 0;
  const int64_t ids[] = {3, 7};
  float loss;
  for (int i = 0; i < 3; ++i) {
    if (net_step(model, 2, ids, &loss) != TFC_OK) return puts(tfc_last_error()) < 0;
    printf("%g ", loss);
    if (count > 2) rename(words[2], words[1]);
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\\n", usage.ru_maxrss >> 10);
  tfc_close(model);
  return tfc_trim_memory();
}
"""
# The sum of 0 to 15 is 120, and that of their squares 1240.
LOSSES = ["240", "-1000", "-2240"]


def build(tfc, script, source, *options):
    Path("net.tfc").write_text(script)
    Path("main.c").write_text(source)
    tfc.output("compile", "net.tfc", "--target", DEVICE, *options)
    link_with_runtime("-Wall", "-Werror", "main.c", "net.o")


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU takes a copy of the weights")
def test_a_model_trains_on_mapped_weights_and_takes_memory_only_for_the_rows_it_touches(tfc):
    build(tfc, TABLE.replace("ROWS", "4_000_000"), TRAIN, "--weights", "net.safetensors")
    assert Path("net.o").stat().st_size < 10**6 < 256 * 10**6 < Path("net.safetensors").stat().st_size
    for _ in range(2):
        # A shell of its own, since a child's peak starts at that of the process that forked it.
        *losses, megabytes = run("sh", "-c", "./main; true").split()
        assert losses == LOSSES and int(megabytes) < 64


def test_other_weights_serve_and_bad_ones_give_a_status_and_no_model(tfc):
    build(tfc, TABLE.replace("ROWS", "10"), TRAIN, "--weights", "net.safetensors")
    good = load_file("net.safetensors")
    # An entry of 3 bytes may leave the others at odd addresses.
    save_file(good | {"table": 2 * good["table"], "extra": np.ones(3, np.uint8)}, "doubled.safetensors")
    assert run("./main", "doubled.safetensors").split()[0] == "480"

    Path("cut.safetensors").write_bytes(Path("net.safetensors").read_bytes()[:-9])
    save_file(good | {"table": np.ones((11, 16), np.float32)}, "longer.safetensors")
    save_file(good | {"table": np.ones((10, 16), np.float16)}, "half.safetensors")
    save_file({name: x for name, x in good.items() if name != "turn"}, "fewer.safetensors")
    causes = {
        "missing": "No such file",
        "cut": "cut off",
        "longer": "'table' must be f32[10, 16], but is f32[11, 16]",
        "half": "but is f16[10, 16]",
        "fewer": "it lacks 'turn'",
    }
    for name, cause in causes.items():
        printed = run("./main", f"{name}.safetensors")
        assert printed.startswith("status 1, model 0: ") and f"{name}.safetensors" in printed and cause in printed

    # An open model keeps its weights when their file is replaced.
    assert run("./main", "net.safetensors", "doubled.safetensors").split()[:3] == LOSSES


def test_an_object_that_could_not_be_linked_is_refused_with_advice(tfc):
    # A view of one number, which takes no memory until it is written out.
    script = "table = broadcast_to(ones([1]), [600_000_000])\n@jit\ndef f(i: i64[n]): return table[i]\n"
    Path("net.tfc").write_text(script)
    done = tfc("compile", "net.tfc")
    assert done.returncode == 1 and "take 2.4 GB" in done.stderr and "--weights FILE" in done.stderr
    assert "ends in .safetensors" in tfc("compile", "net.tfc", "--weights", "net.bin").stderr
    assert not Path("net.o").exists()


DECODER = """\
seen = variable(zeros([0]))

@jit
def feed(x: f32[n]):
    seen.assign(concat([seen, x]))
    last = x[0] if static_value(minimum(n, 2)) == 1 else sum(x)
    return x + last, seen
"""

FEED = """\
#include <stdio.h>
#include "net.h"

int main(void) {
  tfc_model* model;
  const float x[40] = {1, 2, 3};
  float y[40] = {0};
  const int64_t sizes[] = {1, 3, 0, 40, 1};
  if (net_open(NULL, &model) != TFC_OK) return 1;
  for (int i = 0; i < 5; ++i) {
    tfc_tensor seen;
    if (net_feed(model, sizes[i], x, y, &seen) != TFC_OK) return puts(tfc_last_error()) < 0;
    printf("%g %d, ", y[0], (int)seen.shape[0]);
    tfc_release(&seen);
  }
  tfc_close(model);
}
"""


@pytest.mark.parametrize("size", ["n=1..8", "n=1"])
def test_an_object_serves_its_ranges_and_all_other_sizes(tfc, size):
    build(tfc, DECODER, FEED, size)
    # For each call, the first result and the length of `seen`.
    assert run("./main") == "2 1, 7 4, 7 4, 7 44, 2 45, "


def test_the_size_1_gets_code_of_its_own(tfc):
    Path("net.tfc").write_text("w = ones([256, 256])\n@jit\ndef f(x: f32[n, 256]): return x @ w\n")
    assert "contraction" not in tfc.output("compile", "net.tfc", "n=1", "--emit", "fused")
    assert "contraction" in tfc.output("compile", "net.tfc", "n=1..64", "--emit", "fused")


@pytest.mark.parametrize(
    "size, cause",
    [
        ("n=1..", "n=1..64"),
        ("n=8..1", "the range of 'n' is empty"),
        ("m=1..8", "no size 'm'"),
        ("n=1..8", "reads the size"),
    ],
)
def test_a_bad_range_is_refused(tfc, size, cause):
    Path("net.tfc").write_text("@jit\ndef f(x: f32[n]): return x * static_size(x, 0)\n")
    done = tfc("compile", "net.tfc", size)
    assert done.returncode != 0 and cause in done.stderr
