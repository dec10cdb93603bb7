#!/usr/bin/env python3
"""The nets of examples/fashion.tfc and fashion_conv.tfc in eager PyTorch. Prints each one's seconds and accuracy."""

import gzip
import time
from pathlib import Path

import torch
from torch import nn

FOLDER = Path("/usr/share/datasets/fashion-mnist")
EPOCHS, BATCH = 3, 128


def load_part(name: str) -> tuple[torch.Tensor, torch.Tensor]:
    def contents(kind: str, header_bytes: int) -> torch.Tensor:
        data = gzip.decompress((FOLDER / f"{name}-{kind}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(data), dtype=torch.uint8, offset=header_bytes)

    return contents("images-idx3", 16).reshape(-1, 1, 28, 28), contents("labels-idx1", 8).long()


def dense_net() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10))


def convolutional_net() -> nn.Module:
    def stage(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))

    head = nn.Sequential(nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10))
    return nn.Sequential(stage(1, 16), stage(16, 32), head)


def train(net: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    """Returns the seconds that it took."""
    optimizer = torch.optim.Adam(net.parameters(), fused=True)
    start = time.perf_counter()
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(images)).split(BATCH)[: len(images) // BATCH]:
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(images[rows] / 255), labels[rows]).backward()
            optimizer.step()
    return time.perf_counter() - start


def main() -> None:
    torch.manual_seed(0)
    images, labels = load_part("train")
    test_images, test_labels = load_part("t10k")
    for name, net in [("fashion", dense_net()), ("fashion_conv", convolutional_net())]:
        seconds = train(net, images, labels)
        with torch.no_grad():
            accuracy = (net(test_images / 255).argmax(1) == test_labels).float().mean()
        print(f"{name}: {seconds:.1f} s, test accuracy {accuracy:.3f}")


if __name__ == "__main__":
    main()
