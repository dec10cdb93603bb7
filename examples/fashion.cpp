// Trains a 784-256-10 net on Fashion-MNIST.  example-fashion [DIR]

#include <tfc/tfc.h>

#include <cstdio>

using namespace tfc;

struct Net : Module {
  Linear& hidden = child<Linear>("hidden", 784, 256);
  Linear& output = child<Linear>("output", 256, 10);

  Tensor operator()(const Tensor& images) const {
    return output(relu(hidden(reshape(images, {-1, 784}).astype(f32) / 255)));
  }
};

int main(int count, char** words) try {
  const std::string folder = count > 1 ? words[1] : "/usr/share/datasets/fashion-mnist";
  const Tensor images = load(folder + "/train-images-idx3-ubyte.gz");
  const Tensor labels = load(folder + "/train-labels-idx1-ubyte.gz");
  constexpr int batch = 128;

  const Net net;
  const Optimizer optimizer = adam(net);
  const auto step = jit([&](const Tensor& start, const Tensor& epoch) {
    const Tensor rows = shuffle(start + arange(batch), images.size(0), {.seed = epoch});
    return optimizer.step(cross_entropy(net(images[rows]), labels[rows].astype(i64)));
  });
  for (int epoch = 0; epoch < 3; ++epoch) {
    Tensor loss;
    for (int start = 0; start + batch <= images.sizes()[0]; start += batch) loss = step(start, epoch);
    std::printf("epoch %d: loss %.3f\n", epoch + 1, loss.item<double>());
  }

  const Tensor answers = argmax(net(load(folder + "/t10k-images-idx3-ubyte.gz")), {.axis = 1});
  const Tensor is_right = answers == load(folder + "/t10k-labels-idx1-ubyte.gz");
  std::printf("test accuracy %.3f\n", mean(is_right.astype(f32)).item<double>());
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
