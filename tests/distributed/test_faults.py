"""Whatever goes wrong on one rank, no other hangs or goes on with wrong data."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from conftest import DEVICE
from ranks import LAUNCHER, command, launch, printed_by, script

# Each is a step that fails on rank 1 when `bad` is true there. Its cause is on line 9.
BAD_STEPS = {
    "an index": ("loss = sum(embedding(ids + where(bad, 1000000, 0), table) * w)", "out of range"),
    "a check before the gradients": (
        "assert bad == 0, 'bad batch'\n    loss = sum(embedding(ids, table) * w)",
        "bad batch",
    ),
}
STEP = """
table, w, seen = variable(ones([100000, 4])), variable(ones([4])), variable(zeros([]))
optimizer = adam([table, w], sparse=True, distributed=True, shard_state=args[0] == "sharded")

@jit
def step(ids, bad, late):
    seen.assign(seen + 1)
    CAUSE
    optimizer.step(loss)
    assert late == 0, "after the step"

def state():
    return [x + 0 for x in [table, w, seen, *optimizer.state.values()]]

fine, mine = array(0), array(1 if rank == 1 else 0)
step(arange(3), fine, fine)
before = state()
print(assert_fails(lambda: step(arange(3), mine, fine)))
print(assert_fails(lambda: step(arange(3), fine, mine)))
for now, then in zip(state(), before):
    assert_equal(now, then)
step(arange(3), fine, fine)
assert seen == 2
"""


@pytest.mark.parametrize(
    "cause, sharding, device",
    [
        ("an index", "whole", DEVICE),
        ("a check before the gradients", "sharded", DEVICE),
        ("an index", "sharded", "sim"),
        ("a check before the gradients", "whole", "interp"),
    ],
)
def test_a_failed_check_is_an_error_on_every_rank_and_changes_no_variable(tfc, cause, sharding, device):
    lines, message = BAD_STEPS[cause]
    code = STEP.replace("CAUSE", lines.replace("where(bad,", "where(bad > 0,"))
    printed = printed_by(3, *script(tfc, code, device), sharding)
    early, late = ([line for line in printed if text in line] for text in (message, "after the step"))
    assert len(early) == len(late) == 3 and all(line.endswith("(on rank 1)") for line in printed)
    assert all(line.startswith("job.tfc:9:") for line in early)


@pytest.mark.parametrize(
    "call, ours, theirs",
    [
        ("distributed.all_reduce(ones([2, 3] if rank else [3, 2]))", "of f32[3, 2]", "of f32[2, 3] (job.tfc:2)"),
        ("distributed.all_reduce(ones([2], f64 if rank else f32))", "of f32[2]", "of f64[2]"),
        ("(distributed.all_gather if rank else distributed.all_reduce)(ones([2]))", "all_reduce", "all_gather"),
        ("distributed.broadcast(ones([2]), rank)", "from rank 0", "from rank 1"),
        ("distributed.barrier() if rank else distributed.shift(ones([2]), 1)", "shift by 1", "a barrier"),
        (
            "jit(lambda x, n: loop(n, x, lambda i, x: distributed.shift(x, 1)))(ones([2]), 3 - rank)",
            "shift",
            "the end of",
        ),
    ],
)
def test_ranks_that_disagree_get_an_error_and_can_go_on(tfc, call, ours, theirs):
    code = f"print(assert_fails(lambda: {call}))\nassert distributed.all_reduce(1) == 2"
    printed = printed_by(2, *script(tfc, code))
    [first] = [line for line in printed if "disagree: rank 0 is at" in line]
    own, other = first.split(", but rank 1 is at")
    assert len(printed) == 2 and ours in own and theirs in other


def test_an_error_while_tracing_reaches_the_other_ranks(tfc):
    code = """
f = jit(lambda x: distributed.all_reduce(sum(x @ ones([3]))))
f(ones([2, 3]))
print(assert_fails(lambda: f(ones([2, 3 + rank]))))
assert f(ones([2, 3])) == 12
"""
    printed = printed_by(2, *script(tfc, code))
    assert len(printed) == 2 and all("job.tfc:3:" in line and "(on rank 1)" in line for line in printed)


@pytest.mark.parametrize(
    "code, message",
    [
        ("assert rank != 1, 'no data'\ndistributed.barrier()", "no data (on rank 1)"),
        ("if rank == 0:\n    distributed.all_reduce(ones([2]))", "rank 1 has ended, while rank 0 is at all_reduce"),
    ],
)
def test_a_rank_that_stops_ends_the_job(tfc, code, message):
    done = launch(2, *script(tfc, code))
    assert done.returncode != 0 and message in done.stderr


def test_a_checkpoint_that_cannot_be_written_or_read_fails_on_every_rank(tfc):
    code = """
w = variable(ones([5]))
optimizer = adam([w], shard_state=True)
assert_fails(lambda: save_checkpoint("missing/a.safetensors", [w], optimizer), "(on rank 0)")
save_checkpoint("a.safetensors", [w], optimizer)
w.assign(zeros([5]))
assert_fails(lambda: load_checkpoint("b.safetensors" if rank else "a.safetensors", [w], optimizer), "(on rank 1)")
assert_equal(w, zeros([5]))
"""
    printed_by(2, *script(tfc, code))
    assert [path.name for path in Path().glob("*.safetensors*")] == ["a.safetensors"]


TRAINING = """
w = variable(zeros([100000]))
optimizer = sgd([w], lr=1, momentum=0.5, shard_state=True)
if args[1:]:
    load_checkpoint("state.safetensors", [w], optimizer)
done = optimizer.state["steps"][0].item()
for number in range(done, done + int(args[0])):
    optimizer.apply([ones([100000])])
    save_checkpoint("state.safetensors", [w], optimizer)
    assert_close(w, full([100000], -2 * number - 0.5 ** number))
print(done)
"""


def ranks_of(job):
    """The processes that this launcher has started, and that run tfc."""
    found, parents = [], [job.pid]
    for parent in parents:
        for children in Path(f"/proc/{parent}/task").glob("*/children"):
            parents += map(int, children.read_text().split())
        if Path(f"/proc/{parent}/comm").read_text() == "tfc\n":
            found.append(parent)
    return found


def await_checkpoint(job):
    """Returns when the job has written a new checkpoint, or has ended."""
    checkpoint = Path("state.safetensors")

    def last_write():
        return checkpoint.stat().st_mtime_ns if checkpoint.exists() else None

    before = last_write()
    while last_write() == before and job.poll() is None:
        time.sleep(0.1)


@contextmanager
def endless_training(words):
    """A job of two ranks that has written its first checkpoint."""
    job = subprocess.Popen(command(2, *words, 10**9), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        await_checkpoint(job)
        yield job
    finally:
        job.terminate()


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_job_ends_when_a_rank_is_lost_and_resumes_from_its_checkpoint(tfc, monkeypatch, fate):
    monkeypatch.setenv("TFC_COLLECTIVE_TIMEOUT", "10")
    words = script(tfc, TRAINING)
    with endless_training(words) as job:
        os.kill(ranks_of(job)[0], fate)
        printed, _ = job.communicate(timeout=120)
    assert job.returncode != 0
    assert fate == signal.SIGKILL or "has waited 10 s for the others" in printed
    monkeypatch.delenv("TFC_COLLECTIVE_TIMEOUT")
    [done] = set(printed_by(3, *words, 2, "resume"))
    assert int(done) > 0


@pytest.mark.skipif("openmpi" not in LAUNCHER[0], reason="the host is built with Open MPI")
def test_a_job_ends_when_a_rank_stops_in_the_middle_of_a_transfer(tfc, monkeypatch):
    monkeypatch.setenv("TFC_COLLECTIVE_TIMEOUT", "10")
    done = launch(2, tfc.build / "test-stalling-host")
    [message] = [line for line in done.stderr.splitlines() if "rank 0 has waited 10 s" in line]
    assert done.returncode != 0
    assert "stalling_host.cpp:" in message and message.endswith("broadcast, in the middle of its transfer")


def test_a_job_that_is_suspended_for_longer_than_the_timeout_goes_on(tfc, monkeypatch):
    monkeypatch.setenv("TFC_COLLECTIVE_TIMEOUT", "10")
    with endless_training(script(tfc, TRAINING)) as job:
        late, waiting = ranks_of(job)
        for rank, fate, seconds in [
            (late, signal.SIGSTOP, 1),
            (waiting, signal.SIGSTOP, 11),
            (waiting, signal.SIGCONT, 1),
        ]:
            os.kill(rank, fate)
            time.sleep(seconds)
        os.kill(late, signal.SIGCONT)
        # One save may have been under way.
        await_checkpoint(job)
        await_checkpoint(job)
        assert job.poll() is None


def test_derivatives_of_different_collectives_are_never_paired(tfc):
    code = """
def loss(x, choose):
    a, b = distributed.shift(x[0], 1), distributed.shift(x[1], 1)
    return choose(2 * a, 3 * b)

assert_fails(lambda: grad(loss)(ones([2]), lambda a, b: a if rank == 0 else b), "choose by rank with `where`")
assert_equal(grad(loss)(ones([2]), lambda a, b: where(rank == 0, a, b)), [0, 3] if rank == 0 else [2, 0])
"""
    printed_by(2, *script(tfc, code))


def test_a_prepared_function_shares_a_bad_argument(tfc):
    code = """
@jit
def f(x: f32[n, 3]):
    return distributed.all_reduce(sum(x))

f.prepare(n=[1, 4])
assert_fails(lambda: f(ones([2, 3 + rank])), "(on rank 1)")
assert f(ones([1, 3])) == 6
"""
    printed_by(2, *script(tfc, code))
