// Learns to predict each user's next item with HSTU, over histories that are never padded.  example-hstu [FILE]
// FILE, a .safetensors, receives the weights, and the test's histories with their scores.

#include <tfc/tfc.h>

#include <cstdio>

using namespace tfc;

constexpr int items = 200, width = 64, heads = 2, longest = 100, users = 64;

struct Layer : Module {
  Linear& mix = child<Linear>("mix", width, 4 * width);
  Linear& out = child<Linear>("out", width, width);
  Parameter by_distance = parameter("by_distance", {longest}, {.scale = 0.1});

  /// For one history, [length, width].
  Tensor operator()(const Tensor& x) const {
    const Tensors parts = split(silu(mix(layer_norm(x))), 4, {.axis = 1});
    const auto by_head = [&](int part) {
      return swapaxes(reshape(parts[part], {x.size(0), heads, width / heads}), 0, 1);
    };
    const Tensor places = arange(x.size(0)), distance = expand_dims(places, 1) - places;
    const Tensor scores =
        matmul(by_head(0), swapaxes(by_head(1), 1, 2)) + take(by_distance, distance, {.mode = "clamp"});
    const Tensor seen = matmul(where(distance >= 0, silu(scores) / longest, 0), by_head(2));
    return x + out(layer_norm(reshape(swapaxes(seen, 0, 1), {x.size(0), width})) * parts[3]);
  }
};

struct Recommender : Module {
  Embedding& table = child<Embedding>("table", items, width);
  Layer& first = child<Layer>("first");
  Layer& second = child<Layer>("second");

  /// For each entry of each history, the scores of all items as the next.
  Tensor operator()(const Jagged& histories) const {
    const Jagged states = map_rows([&](const Tensor& history) { return second(first(table(history))); }, histories);
    return linear(layer_norm(states.values), table.weight);
  }
};

/// Made-up histories, and the item after each entry. Users browse at random, but four times in five they go on to the
/// item that belongs with the one before their last.
std::pair<Jagged, Tensor> batch(int seed) {
  const Tensor lengths = 2 + ((longest - 2) * pow(rand({users}, {.seed = seed}), 2)).astype(i64);
  const Tensor browsed = randint(0, items, {longest + 1, users}, {.seed = seed});
  const Tensor follows = rand({longest + 1, users}, {.seed = seed + 1}) < 0.8;
  const Tensor chosen = loop(longest - 1, browsed, [&](const Tensor& t, const Tensor& so_far) {
    return scatter(so_far, t + 2, where(follows[t], (so_far[t] * 7 + 3) % items, browsed[t + 2]));
  });
  const Tensor offsets = offsets_from_lengths(lengths), by_user = swapaxes(chosen, 0, 1);
  return {jagged(padded_to_jagged(by_user, offsets), offsets),
          padded_to_jagged(roll(by_user, -1, {.axis = 1}), offsets)};
}

int main(int count, char** words) try {
  const Recommender model;
  const Optimizer optimizer = adam(model, {.lr = 0.01});
  const auto step =
      jit([&](const Jagged& x, const Tensor& next) { return optimizer.step(cross_entropy(model(x), next)); });
  for (int i = 1; i <= 200; ++i) {
    const auto [histories, next] = batch(2 * i);
    const Tensor loss = step(histories, next);
    if (i % 50 == 0) std::printf("step %d: loss %.3f\n", i, loss.item<double>());
  }

  const auto [histories, next] = batch(0);
  const Tensor scores = jit([&](const Jagged& x) { return model(x); })(histories);
  std::printf("test accuracy %.3f\n", mean((argmax(scores, {.axis = 1}) == next).astype(f32)).item<double>());
  NamedTensors all{{"items", histories.values}, {"offsets", histories.offsets}, {"scores", scores}};
  for (const auto& [name, parameter] : model.parameters()) all[name] = parameter;
  if (count > 1) save(words[1], all);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
