"""Many ranks compute what one process does."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import DEVICE, ROOT, link_with_runtime
from ranks import LAUNCHER, launch, printed_by, script
from safetensors.numpy import load_file

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def shared_cache(tfc, monkeypatch):
    monkeypatch.setenv("TFC_CACHE_DIR", str(tfc.build / "cache"))


def numbers_in(lines):
    return [float(number) for number in re.findall(r"\d+\.\d+", " ".join(lines))]


@pytest.mark.parametrize("ranks, device", [(2, DEVICE), (3, DEVICE), (3, "interp"), (2, "sim")])
def test_collectives_follow_their_definitions(tfc, ranks, device):
    assert printed_by(ranks, tfc.path, "run", HERE / "collectives.tfc", "--device", device) == ["ok"] * ranks


@pytest.mark.parametrize("ranks, rules", [(2, "all"), (3, "some"), (4, "some")])
def test_ranks_follow_the_trajectory_of_one_process(tfc, ranks, rules):
    assert printed_by(ranks, tfc.path, "run", HERE / "trajectories.tfc", rules, "--device", DEVICE) == ["ok"] * ranks


def test_the_slabs_give_the_whole_grids_gradients(tfc):
    words = [tfc.path, "run", ROOT / "examples/wave_slabs.tfc", "--device", DEVICE, 10]
    alone = numbers_in(printed_by(1, *words))
    first_misfit, last_misfit, least_stiffness = alone
    assert last_misfit < first_misfit / 2
    assert least_stiffness < 0.15  # Where it starts.
    for ranks in (2, 3):
        assert numbers_in(printed_by(ranks, *words)) == pytest.approx(alone, rel=1e-3)


def test_the_gpt_goes_on_from_a_checkpoint_on_any_number_of_ranks(tfc):
    Path("text.txt").write_text("Sphinx of black quartz, judge my vow. " * 20)
    code = """
import small_gpt_ranks
last_step, path = int(args[0]), args[1]
small_gpt_ranks.train(read_bytes('text.txt'), last_step, path, resumes=last_step > 2)
"""
    for name in ("small_gpt.tfc", "small_gpt_ranks.tfc"):
        Path(name).write_text((ROOT / "examples" / name).read_text())
    losses = {}
    # Three jobs in a row take two steps each, on these numbers of ranks.
    for path, rank_counts in {"alone.safetensors": (1, 1, 1), "shared.safetensors": (2, 3, 1)}.items():
        losses[path] = []
        for ranks, last_step in zip(rank_counts, (2, 4, 6)):
            losses[path] += numbers_in(printed_by(ranks, *script(tfc, code), last_step, path))
    assert losses["shared.safetensors"] == pytest.approx(losses["alone.safetensors"], rel=1e-3)
    assert len(losses["alone.safetensors"]) == 3
    alone, shared = load_file("alone.safetensors"), load_file("shared.safetensors")
    assert {name: x.shape for name, x in alone.items()} == {name: x.shape for name, x in shared.items()}
    np.testing.assert_allclose(shared["optimizer.m.bytes"], alone["optimizer.m.bytes"], atol=1e-4)


def test_a_checkpoint_of_one_process_is_sharded_when_it_is_loaded(tfc):
    code = """
w = variable(ones([4000, 100]))
before = counters()["bytes_in_use"]
optimizer = adam([w], shard_state=True)
if size == 1:
    optimizer.apply([reshape(arange(400000), w.shape).astype(f32)])
    save_checkpoint("one.safetensors", [w], optimizer)
else:
    load_checkpoint("one.safetensors", [w], optimizer)
    assert_close(optimizer.state["m.0"][0], rank * 10000.0)
print(counters()["bytes_in_use"] - before)
"""
    [whole] = map(int, printed_by(1, *script(tfc, code)))
    assert all(int(share) <= 0.3 * whole for share in printed_by(4, *script(tfc, code)))


def test_a_rank_with_a_single_sample_fills_the_same_buckets(tfc, monkeypatch):
    monkeypatch.setenv("TFC_TUNE", "bucket_bytes=16")
    code = """
p = [variable(ones(shape)) for shape in [[3], [3], [3, 2], [2]]]
optimizer = sgd(p, lr=1, distributed=True)
jit(lambda x: optimizer.step(sum((x * p[0] + p[1]) @ p[2] + p[3])))(full([2 - rank, 3], 2.0))
assert_equal(p, [full([3], -5.0), full([3], -2.0), full([3, 2], -3.5), full([2], -0.5)])
"""
    printed_by(2, *script(tfc, code))


def test_a_resumed_job_draws_what_it_would_have(tfc):
    code = """
w = variable(ones([2]))
optimizer = sgd([w], distributed=True)
for _ in range(3 * rank):
    rand([1])
save_checkpoint("a.safetensors", [w], optimizer)
drawn = rand([4])
load_checkpoint("a.safetensors", [w], optimizer)
assert_equal(rand([4]), drawn)
"""
    printed_by(2, *script(tfc, code))


def test_a_sparse_step_sends_only_its_rows_and_the_profile_has_each_rank(tfc):
    code = """
table = variable(ones([1_000_000, 8]))
optimizer = sgd([table], distributed=True)
jit(lambda ids: optimizer.step(sum(embedding(ids, table))))(arange(5 + rank))
"""
    done = launch(2, *script(tfc, code), "--profile=trace.json")
    # Two ranks send six rows each, of an i64 and eight f32.
    assert re.search(r"all_gather of 384 bytes +job.tfc:5", done.stderr) and "all_reduce of 32" not in done.stderr
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert {event["pid"]: event["args"]["name"] for event in events if event["ph"] == "M"} == {1: "rank 0", 2: "rank 1"}
    assert {event["pid"] for event in events if event["name"].startswith("all_gather")} == {1, 2}


LAYERS = """\
layers = [variable(ones([2048, 2048]) / 2048) for _ in range(6)]
optimizer = adam(layers, distributed=True)

@jit
def step(x: f32[n, 2048]):
    for w in layers:
        x = tanh(x @ w)
    return optimizer.step(sum(x))
"""


def test_gradient_buckets_are_sent_during_the_backward_pass(tfc):
    Path("layers.tfc").write_text(LAYERS)
    text = tfc.output("explain", "layers.tfc", "n=256", "--ranks", 8, "--target", "cuda")
    assert text.count("all_reduce among 8 ranks, of 2 tensors") == 3
    assert "data      33.6 MB; each rank sends 58.7 MB" in text
    # Between two buckets, two layers each need a product for their weights and one for their inputs.
    between_buckets = text.split("all_reduce among")[1:3]
    assert [part.count(": contraction") >= 3 for part in between_buckets] == [True, True]
    assert "foreach" in text.split("the ranks learn whether any has failed")[1]
    assert "all_reduce" not in tfc.output("explain", "layers.tfc", "n=256")


AOT_SCRIPT = """\
w = variable(zeros([4]))
optimizer = sgd([w], lr=1, momentum=0.5, shard_state=True)

@jit
def step(slope: f32):
    optimizer.step(sum(w * slope * (distributed.rank() + 1)))
    return w[3], len(unique(distributed.all_gather(rand([1]))))
"""

AOT_MAIN = """\
#include <stdio.h>
#include "ahead.h"

int main(void) {
  tfc_model* model;
  float last;
  int64_t draws;
  int rank, size;
  if (tfc_world(&rank, &size) || ahead_open(NULL, &model)) return puts(tfc_last_error()) < 0;
  if (rank == 0 ? tfc_call(model, "step", NULL, 0, NULL, 0) == TFC_OK : ahead_step(model, 2, &last, &draws) == TFC_OK)
    return puts("a bad call on rank 0 went unnoticed") < 0;
  for (int i = 0; i < 2; ++i)
    if (ahead_step(model, 2, &last, &draws)) return puts(tfc_last_error()) < 0;
  printf("%d of %d: %g %d\\n", rank, size, last, (int)draws);
}
"""


def test_one_object_serves_every_rank(tfc, monkeypatch):
    Path("ahead.tfc").write_text(AOT_SCRIPT)
    Path("main.c").write_text(AOT_MAIN)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tfc.build), prepend=":")

    def build(*options):
        tfc.output("compile", "ahead.tfc", "--target", DEVICE, *options)
        link_with_runtime("main.c", "ahead.o")

    build("--ranks", 3)
    # The mean slope is 4, and momentum makes the second step 6.
    assert sorted(printed_by(3, "./main")) == [f"{rank} of 3: -10 3" for rank in range(3)]
    assert printed_by(1, "./main") == ["the object was compiled with --ranks 3, but the world has 1"]
    build()
    assert printed_by(2, "./main") == ["the object was compiled with --ranks 1, but the world has 2"] * 2
    # One object cannot serve all ranks if the script reads the rank outside a function.
    Path("ahead.tfc").write_text("first = distributed.rank() == 0\n" + AOT_SCRIPT)
    assert "ahead.tfc:1:" in tfc("compile", "ahead.tfc", "--ranks", 3).stderr


def test_python_runs_under_the_launcher(tfc):
    code = """
import sys, tfc
from tfc import distributed
w = tfc.variable(tfc.full([2], float(distributed.rank())))
optimizer = tfc.sgd([w], lr=1, distributed=True)
tfc.jit(lambda slope: optimizer.step(tfc.sum(w * slope)))(2.0 * distributed.rank())
sys.stdout.write(f"{w.tolist()} {distributed.all_gather(distributed.rank()).tolist()}\\n")
"""
    assert printed_by(2, sys.executable, "-c", code) == ["[-1.0, -1.0] [0, 1]"] * 2


@pytest.mark.skipif("openmpi" not in LAUNCHER[0], reason="the host is built with Open MPI")
def test_a_host_gives_its_own_communicator(tfc):
    lines = sorted(printed_by(4, tfc.build / "test-mpi-host"))
    # Each line has MPI's rank, tfc's rank and size, and the weight after one step. See mpi_host.cpp.
    assert lines == ["0 is 0 of 2 with -10", "1 is 0 of 2 with -19", "2 is 1 of 2 with -10", "3 is 1 of 2 with -19"]


def test_ranks_share_the_cores_and_mpi_is_loaded_only_for_them(tfc, monkeypatch):
    monkeypatch.delenv("TFC_THREADS", raising=False)
    cores = int(tfc.output("devices").split()[1])
    lines = printed_by(2, tfc.path, "devices")
    assert [int(line.split()[1]) for line in lines if line.startswith("cpu")] == [max(cores // 2, 1)] * 2
    monkeypatch.setenv("LD_DEBUG", "files")
    assert "libmpi" not in tfc("run", "-e", "print(distributed.all_reduce(ones([2])))").stderr
