#include <tfc/tfc.h>

#include <cstdio>

int main() {
  const tfc::Tensor x = tfc::randn({256, 3}), y = tfc::matmul(x, tfc::array({2.0, -1.0, 3.0}));
  const tfc::Variable weights = tfc::variable(tfc::zeros({3}));
  const tfc::Optimizer optimizer = tfc::adam({weights}, {.lr = 0.1});
  const auto step = tfc::jit([&] { return optimizer.step(tfc::mse_loss(tfc::matmul(x, weights), y)); });
  for (int i = 0; i < 300; ++i) step();
  std::printf("loss %.4f, first weight %.2f\n", step().item<float>(), weights[0].item<float>());
}
