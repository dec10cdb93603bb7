"""Trains a 784-256-10 net on Fashion-MNIST.  python fashion.py [FOLDER]"""

import sys
from dataclasses import dataclass
from pathlib import Path

import tfc

BATCH, EPOCHS = 128, 3


@dataclass
class Linear:
    weight: tfc.Tensor
    bias: tfc.Tensor

    def __call__(self, x: tfc.Tensor) -> tfc.Tensor:
        return tfc.linear(x, self.weight, self.bias)


def new_linear(inputs: int, outputs: int) -> Linear:
    def uniform(*shape: int) -> tfc.Variable:
        return tfc.variable((2 * tfc.rand(shape) - 1) / inputs**0.5)

    return Linear(uniform(outputs, inputs), uniform(outputs))


hidden, output = new_linear(784, 256), new_linear(256, 10)
optimizer = tfc.adam([hidden, output])


def logits_of(images: tfc.Tensor) -> tfc.Tensor:
    pixels = images.reshape(-1, 784).astype(tfc.f32) / 255
    return output(tfc.relu(hidden(pixels)))


@tfc.jit
def step(images: tfc.Tensor, labels: tfc.Tensor, start: int, epoch: int) -> tfc.Tensor:
    rows = tfc.shuffle(start + tfc.arange(BATCH), images.shape[0], seed=epoch)
    return optimizer.step(tfc.cross_entropy(logits_of(images[rows]), labels[rows].astype(tfc.i64)))


@tfc.jit
def accuracy(images: tfc.Tensor, labels: tfc.Tensor) -> tfc.Tensor:
    return (logits_of(images).argmax(axis=1) == labels).mean()


def load_part(name: str) -> tuple[tfc.Tensor, tfc.Tensor]:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist")
    return tfc.load(f"{folder}/{name}-images-idx3-ubyte.gz"), tfc.load(f"{folder}/{name}-labels-idx1-ubyte.gz")


images, labels = load_part("train")
for epoch in range(EPOCHS):
    for start in range(0, len(images) - BATCH + 1, BATCH):
        loss = step(images, labels, start, epoch)
    print(f"epoch {epoch + 1}: loss {loss:.3f}")
print(f"test accuracy {accuracy(*load_part('t10k')):.3f}")
