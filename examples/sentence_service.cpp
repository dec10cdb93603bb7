// A service that embeds sentences with all-MiniLM-L6-v2, from several threads, and never pauses to compile.
//
//   example-sentence_service WEIGHTS [COUNT]         serves random requests, 2,000 by default, and reports their times
//   example-sentence_service WEIGHTS BATCH OUTPUT    embeds the `ids` and `offsets` of a .safetensors, and times that
//
// WEIGHTS is model.safetensors of sentence-transformers/all-MiniLM-L6-v2, or of another BERT with 12 heads.

#include <tfc/tfc.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <future>
#include <random>

using namespace tfc;

constexpr int heads = 12, most_sentences = 32, longest_sentence = 128, callers = 4;

class Encoder {
 public:
  explicit Encoder(const std::string& path) : weights_(load_named(path)) {
    for (; weights_.contains(layer_name(layers_) + "output.dense.weight"); ++layers_) {
      // One wide product is faster than three.
      const std::string self = layer_name(layers_) + "attention.self.";
      for (const std::string part : {".weight", ".bias"})
        weights_[self + "all" + part] =
            concat({weight(self + "query" + part), weight(self + "key" + part), weight(self + "value" + part)});
    }
  }

  int64_t vocabulary() const { return static_value(weight("embeddings.word_embeddings.weight").size(0)); }

  /// A vector of length 1 for each sentence. Nothing is padded.
  Tensor operator()(const Jagged& sentences) const {
    const Tensor places = cumsum(sentences.with_values(ones_like(sentences.values))).values - 1;
    Tensor x = embedding(sentences.values, weight("embeddings.word_embeddings.weight")) +
               embedding(places, weight("embeddings.position_embeddings.weight")) +
               weight("embeddings.token_type_embeddings.weight")[0];
    x = normalize(x, "embeddings.LayerNorm");
    for (int i = 0; i < layers_; ++i) x = layer(sentences.with_values(x), layer_name(i));
    const Tensor pooled = mean(sentences.with_values(x), {.axis = 1});
    return pooled * rsqrt(sum(square(pooled), {.axis = 1, .keepdims = true}));
  }

 private:
  static std::string layer_name(int i) { return "encoder.layer." + std::to_string(i) + "."; }

  const Tensor& weight(const std::string& name) const {
    if (!weights_.contains(name)) throw Error("the weights lack '" + name + "'");
    return weights_.at(name);
  }
  Tensor dense(const Tensor& x, const std::string& name) const {
    return linear(x, weight(name + ".weight"), weight(name + ".bias"));
  }
  Tensor normalize(const Tensor& x, const std::string& name) const {
    return layer_norm(x, weight(name + ".weight"), weight(name + ".bias"), {.eps = 1e-12});
  }

  Tensor layer(const Jagged& tokens, const std::string& name) const {
    Tensor x = tokens.values;
    const Tensors parts = split(dense(x, name + "attention.self.all"), 3, {.axis = 1});
    const auto by_head = [&](int i) { return tokens.with_values(reshape(parts[i], {x.size(0), heads, -1})); };
    const Tensor seen = reshape(attention(by_head(0), by_head(1), by_head(2)).values, x.shape());
    x = normalize(x + dense(seen, name + "attention.output.dense"), name + "attention.output.LayerNorm");
    const Tensor hidden = gelu(dense(x, name + "intermediate.dense"));
    return normalize(x + dense(hidden, name + "output.dense"), name + "output.LayerNorm");
  }

  NamedTensors weights_;
  int layers_ = 0;
};

struct Request {
  std::vector<int64_t> ids, offsets{0};
};

/// Most have one short sentence or a few, and some are as large as they may be.
Request random_request(std::mt19937& random, int64_t vocabulary) {
  const auto up_to = [&](int most) {
    const double share = std::uniform_real_distribution()(random);
    return 1 + static_cast<int>(share * share * share * most);
  };
  Request request;
  for (int sentences = up_to(most_sentences); sentences > 0; --sentences) {
    for (int tokens = up_to(longest_sentence); tokens > 0; --tokens)
      request.ids.push_back(std::uniform_int_distribution<int64_t>(0, vocabulary - 1)(random));
    request.offsets.push_back(std::ssize(request.ids));
  }
  return request;
}

template <class F>
double milliseconds_of(F work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

template <class Embed>
void serve(const Embed& embed, int count, int64_t vocabulary) {
  const Counters before = counters();
  std::vector<double> times(count);
  const auto answer_share = [&](int caller) {
    std::mt19937 random(caller);
    for (int i = caller; i < count; i += callers) {
      const Request request = random_request(random, vocabulary);
      times[i] =
          milliseconds_of([&] { embed(array(request.ids), array(request.offsets)).template to_vector<float>(); });
    }
  };
  std::vector<std::future<void>> running;
  for (int caller = 0; caller < callers; ++caller)
    running.push_back(std::async(std::launch::async, answer_share, caller));
  for (std::future<void>& caller : running) caller.get();

  const Counters after = counters();
  std::ranges::sort(times);
  std::printf("%d requests: median %.1f ms, slowest %.1f ms\n", count, times[count / 2], times.back());
  std::printf("meanwhile: %ld traces, %ld plans, %ld compiles\n", after.traces - before.traces,
              after.plans - before.plans, after.compiles - before.compiles);
}

template <class Embed>
void embed_file(const Embed& embed, const std::string& path, const std::string& output) {
  NamedTensors batch = load_named(path);
  std::vector<double> times(21);
  for (double& time : times)
    time = milliseconds_of([&] { embed(batch["ids"], batch["offsets"]).template to_vector<float>(); });
  std::ranges::sort(times);
  std::printf("median %.3f ms\n", times[times.size() / 2]);
  save(output, embed(batch["ids"], batch["offsets"]));
}

int main(int count, char** words) try {
  if (count < 2) throw Error("give the path of the weights");
  const Encoder encoder(words[1]);
  const auto embed = jit([&](const Tensor& ids, const Tensor& offsets) { return encoder(jagged(ids, offsets)); },
                         {spec(i64, {"tokens"}), spec(i64, {"offsets"})});
  const double preparing = milliseconds_of([&] {
    embed.prepare({{"tokens", {1, most_sentences * longest_sentence}}, {"offsets", {2, most_sentences + 1}}});
  });
  std::printf("prepared in %.1f s\n", preparing / 1000);
  if (count > 3) {
    embed_file(embed, words[2], words[3]);
  } else {
    serve(embed, count > 2 ? std::max(1, std::atoi(words[2])) : 2000, encoder.vocabulary());
  }
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
