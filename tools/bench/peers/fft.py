"""The workloads of ../fft.tfc in PyTorch, which calls cuFFT or MKL.   python fft.py cpu|cuda"""

import json
import sys
from collections.abc import Callable

import torch
from torch.utils.benchmark import Timer

device = sys.argv[1]
on_gpu = device == "cuda"
torch.set_default_device(device)


def report(name: str, call: Callable[[], torch.Tensor]) -> None:
    timer = Timer("call()", globals={"call": call}, num_threads=torch.get_num_threads())
    seconds = timer.blocked_autorange(min_run_time=0.3).median
    print(json.dumps({"workload": name, "peer": "torch", "us": round(seconds * 1e6, 1)}))


def report_rows(name: str, length: int) -> None:
    x = torch.randn((1 << 26 if on_gpu else 1 << 21) // length, length, dtype=torch.complex64)
    report(name, lambda: torch.fft.fft(x))


report_rows("fft", 4096)
signals, response = torch.randn(16384 if on_gpu else 512, 4096), torch.fft.rfft(torch.randn(4096))
report("fft_convolve", lambda: torch.fft.irfft(torch.fft.rfft(signals) * response))
side = 256 if on_gpu else 96
field, inverse = torch.randn(side, side, side), torch.rand(side, side, side // 2 + 1)
report("poisson_3d", lambda: torch.fft.irfftn(torch.fft.rfftn(field) * inverse))
for length in [8, 64, 360, 512, 1000, 1009, 2048, 8192, 65536, 1 << 20]:
    report_rows(f"rows_of_{length}", length)
