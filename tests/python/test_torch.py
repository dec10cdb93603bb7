"""PyTorch's tensors as arguments, and `torch_op`. The tests run on the CPU, and on a GPU where there is one."""

import pytest

import tfc

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    torch.manual_seed(0)
    return request.param


def gated(x, gate, gain: float = 2.0):
    return tfc.tanh(x * gain) * tfc.sigmoid(gate).sum(axis=-1, keepdims=True)


def torch_gated(x, gate, gain=2.0):
    return torch.tanh(x * gain) * torch.sigmoid(gate).sum(-1, keepdim=True)


def pooled(x, width: int, bias=None) -> tuple[tfc.Tensor, tfc.Tensor, tfc.Tensor]:
    rows = tfc.concat([x, x * x])[: 2 * x.shape[0] // width * width].reshape(-1, width)
    return rows.sum(axis=1) + (0 if bias is None else bias), x, rows.argmax(axis=1)


gated_op = tfc.torch_op(gated)
pooled_op = tfc.torch_op(pooled)


def leaf(*shape, device):
    return torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)


def test_tensors_cross_without_copies(device):
    x = torch.arange(6, dtype=torch.bfloat16, device=device).reshape(2, 3).T
    assert torch.from_dlpack(tfc.asarray(x)).data_ptr() == x.data_ptr()
    assert torch.equal(torch.from_dlpack(tfc.jit(lambda x: x + x)(x)), x + x)
    with pytest.raises(TypeError, match="x.detach"):
        tfc.sum(leaf(2, device=device))


def test_an_op_gives_pytorchs_values_and_gradients(device):
    x, gate = leaf(4, 3, device=device), leaf(2, 4, device=device)
    torch.testing.assert_close(gated_op(x, gate.T, 0.5), torch_gated(x, gate.T, 0.5))
    assert torch.autograd.gradcheck(gated_op, (x, gate.T))
    assert torch.autograd.gradgradcheck(gated_op, (x, gate.T.detach(), 0.5))
    assert torch.autograd.gradcheck(pooled_op, (leaf(7, device=device), 3, leaf(device=device)))
    assert gated_op(x[:0], gate.T[:0]).shape == (0, 3)


def test_ops_pass_opcheck(device):
    torch.library.opcheck(gated_op, (leaf(4, 3, device=device), leaf(4, 2, device=device)), {"gain": 0.5})
    torch.library.opcheck(pooled_op, (leaf(7, device=device), 3))
    torch.library.opcheck(tfc.torch_op(lambda x: x[x > 0]), (torch.randn(9, device=device),))


def test_an_op_compiles_without_a_break_and_once_for_all_sizes(device):
    def model(x, gate, op):
        return op(x.sin(), gate).square().sum()

    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=backend)
    with torch._dynamo.config.patch(error_on_recompile=True):
        torch._dynamo.reset()
        for rows in (5, 11):
            inputs = leaf(rows, 3, device=device), leaf(rows, 2, device=device)
            got = torch.autograd.grad(compiled(*inputs, gated_op), inputs)
            torch.testing.assert_close(got, torch.autograd.grad(model(*inputs, torch_gated), inputs))


def test_what_would_give_a_wrong_gradient_is_refused(device):
    x = leaf(3, device=device)
    with pytest.raises(tfc.Error, match="give random functions a seed"):
        tfc.torch_op(lambda x: tfc.dropout(x, 0.5))(x)
    with pytest.raises(tfc.Error, match="make it an argument"):
        tfc.torch_op(lambda y: y * x)(x)
    with pytest.raises(tfc.Error, match="results=2"):
        tfc.torch_op(lambda x: (x, x))(x)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError):
        dual = torch.autograd.forward_ad.make_dual(x.detach(), x.detach())
        gated_op(dual, dual)


@needs_gpu
def test_work_follows_the_current_stream_and_never_waits():
    x = torch.ones(1 << 20, device="cuda")
    double, plain = tfc.torch_op(lambda x: x * 2), tfc.jit(lambda x: x * 3)
    # Compile both first.
    double(x)
    plain(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(1 << 30)  # Keeps the stream busy while the host goes on.
        x.add_(1)
        doubled, tripled = double(x), plain(x)
        x.add_(1)
        assert not torch.cuda.current_stream().query()
        assert doubled.max().item() == 4
    assert torch.from_dlpack(tripled).min().item() == 6


@needs_gpu
def test_a_training_step_replays_as_a_graph():
    def layer(x, w, rows):
        return tfc.softmax(tfc.sort(x[rows] @ w, axis=0) * tfc.array([1.0, 2.0] * 32))

    op = tfc.torch_op(layer)
    x, w = torch.randn(512, 64, device="cuda"), torch.randn(64, 64, device="cuda", requires_grad=True)
    rows = torch.arange(300, device="cuda")

    def step():
        return torch.autograd.grad(op(x, w, rows).square().sum(), w)[0]

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    for _ in range(3):
        x.normal_()
        want = step()
        graph.replay()
        torch.testing.assert_close(captured, want)
    rows[0] = 999
    graph.replay()
    with pytest.raises(tfc.Error, match="index 999"):
        tfc.synchronize("cuda")


@needs_gpu
def test_a_failed_check_is_raised_by_a_later_op():
    pick = tfc.torch_op(lambda x, i: x[i])
    x = torch.ones(3, device="cuda")
    pick(x, torch.tensor([0, 5], device="cuda"))
    torch.cuda.synchronize()
    with pytest.raises(tfc.Error, match="index 5"):
        pick(x, torch.tensor([0, 1], device="cuda"))
    assert pick(x, torch.tensor([0, 1], device="cuda")).tolist() == [1, 1]


def test_jax_arrays_cross_too(device):
    jax = pytest.importorskip("jax")
    x = jax.device_put(jax.numpy.arange(4.0, dtype="bfloat16"), jax.devices(device)[0])
    y = tfc.jit(lambda x: x * 2)(x)
    assert y.device.startswith(device) and jax.numpy.from_dlpack(y).tolist() == [0, 2, 4, 6]
