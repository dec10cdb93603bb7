// model.tfc, compiled ahead of time, against the same script under the JIT.

#include <algorithm>
#include <thread>

#include "model.h"
#include "tests/support/test.h"
#include "tfc/interop.h"
#include "tfc/script.h"

#ifdef TFC_HAS_GPU_MODEL
#include "gpu_model.h"
#endif

using namespace tfc;
using test::mentions;

namespace {

bool has_gpu() { return Device("auto").kind == Device::Kind::cuda; }

std::vector<const tfc_image*> usable_images() {
#ifdef TFC_HAS_GPU_MODEL
  if (has_gpu()) return {&model_image, &gpu_model_image};
#endif
  return {&model_image};
}

/// A compiled model that is open until the end of the scope.
class Opened {
 public:
  explicit Opened(const tfc_image* image, tfc_options options = {}) {
    const tfc_status status = tfc_open(image, &options, &model_);
    INFO(tfc_last_error());
    REQUIRE(status == TFC_OK);
  }
  ~Opened() { tfc_close(model_); }
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;

  operator tfc_model*() const { return model_; }

  std::vector<float> state(const char* name) const {
    tfc_tensor value{};
    REQUIRE(tfc_get_state(model_, name, &value) == TFC_OK);
    const auto* first = static_cast<const float*>(value.data);
    std::vector<float> values(first, first + value.shape[0]);
    tfc_release(&value);
    return values;
  }

 private:
  tfc_model* model_ = nullptr;
};

/// "" for success, and the error's message for the expected kind of failure.
std::string outcome(tfc_status status, tfc_status expected_failure = TFC_FAILED) {
  if (status == TFC_OK) return "";
  return status == expected_failure ? tfc_last_error() : "another failure, " + std::to_string(status);
}

}  // namespace

TEST_CASE("a compiled training step follows the JIT's, at any size") {
  const Opened model(GENERATE(from_range(usable_images())));
  const Script script("tests/embedding/model.tfc");
  std::vector<float> losses;
  for (const int64_t n : {5, 1, 2, 17, 1000, 349'525, 1'100'000}) {
    const Tensor x = reshape(sin(arange(3 * n, f32)), {n, 3}), y = cos(arange(n, f32));
    float loss = 0;
    CHECK(outcome(model_step(model, n, x.to_vector<float>().data(), y.to_vector<float>().data(), &loss)) == "");
    losses.push_back(loss);
    CHECK_CLOSE(array(losses)[-1], script.call("step", {x, y})[0], {1e-4, 1e-5});
  }
  CHECK_CLOSE(array(model.state("weights")), script.tensor("weights"), {1e-4, 1e-5});
  CHECK(model.state("history.losses */") == losses);
  CHECK(outcome(model_predict(model, 0, nullptr, nullptr)) == "");
}

TEST_CASE("each model has a state of its own, which is read and written by name") {
  const tfc_image* image = GENERATE(from_range(usable_images()));
  const Opened first(image), second(image);
  std::vector<std::string> names;
  while (const char* name = tfc_state_name(first, names.size())) names.emplace_back(name);
  CHECK(std::ranges::count(names, "weights") == 1);
  CHECK(std::ranges::count(names, "optimizer.lr") == 1);

  float values[] = {4, 5, 6};
  tfc_tensor tensor{values, TFC_F32, 1, {3}, nullptr};
  CHECK(outcome(tfc_set_state(first, "weights", &tensor)) == "");
  CHECK(outcome(model_predict(first, 1, values, values)) == "");
  CHECK(values[0] == 77);
  CHECK(first.state("weights") == std::vector<float>{4, 5, 6});
  CHECK(second.state("weights") == std::vector<float>{1, 2, 3});

  tensor.shape[0] = 2;
  CHECK(outcome(tfc_set_state(first, "weights", &tensor), TFC_BAD_ARGUMENT) ==
        "state 'weights' is f32[3], but got f32[2]");
  CHECK_THAT(outcome(tfc_get_state(first, "weights", &tensor), TFC_BAD_ARGUMENT), mentions("described as f32[2]"));
  CHECK_THAT(outcome(tfc_get_state(first, "wieghts", &tensor), TFC_BAD_ARGUMENT), mentions("weights"));
}

TEST_CASE("numbers pass by value, and a result whose size depends on data is allocated") {
  const Opened model(GENERATE(from_range(usable_images())));
  const uint8_t bytes[] = {2, 4, 6, 8};
  std::vector<float> scaled(4);
  double number = 0;
  CHECK(outcome(model_keywords(model, 2, bytes, 0.1, false, scaled.data(), &number)) == "");
  CHECK(scaled == std::vector<float>{1, 6, 3, 12});
  CHECK(number == -0.1);

  const std::vector<int32_t> given{3, -1, 0, 7};
  std::vector<int32_t> same(4);
  tfc_tensor kept;
  REQUIRE(outcome(model_positives(model, 4, given.data(), &kept, same.data())) == "");
  const auto* first = static_cast<const int32_t*>(kept.data);
  CHECK(std::vector(first, first + kept.shape[0]) == std::vector<int32_t>{3, 7});
  CHECK(same == given);
  tfc_release(&kept);
}

TEST_CASE("a failed call gives a code and a message, and leaves the state") {
  const Opened model(GENERATE(from_range(usable_images())));
  float x[] = {1, 2, 3}, result = 0;
  CHECK(outcome(model_pick(model, 3, x, -1, &result)) == "");
  CHECK_THAT(outcome(model_pick(model, 3, x, 3, &result)), mentions("model.tfc:") && mentions("out of range"));
  CHECK(model.state("weights") == std::vector<float>{2, 3, 4});

  const auto refusal = [](tfc_status status) { return outcome(status, TFC_BAD_ARGUMENT); };
  CHECK_THAT(refusal(model_largest(model, 0, x, &result)), mentions("largest was compiled for sizes where 1 <= n"));
  CHECK_THAT(refusal(model_largest(model, -1, x, &result)), mentions("negative"));
  CHECK_THAT(refusal(model_largest(model, 3, nullptr, &result)), mentions("null"));
  CHECK_THAT(refusal(model_largest(model, 3, x, nullptr)), mentions("null"));
  CHECK_THAT(refusal(model_largest(nullptr, 3, x, &result)), mentions("null"));

  const tfc_tensor arguments[] = {{x, TFC_F32, 2, {1, 3}, nullptr}, {x, TFC_F32, 1, {2}, nullptr}};
  tfc_tensor loss{};
  CHECK(refusal(tfc_call(model, "step", arguments, 2, &loss, 1)) ==
        "argument 'y' must be f32[n] with n = 1, but got f32[2]");
  CHECK_THAT(refusal(tfc_call(model, "step", arguments, 1, &loss, 1)), mentions("takes 2 arguments"));
  CHECK_THAT(refusal(tfc_call(model, "stop", arguments, 2, &loss, 1)), mentions("no function 'stop'"));
}

TEST_CASE("an integer argument may have the name of an axis") {
  const Opened model(GENERATE(from_range(usable_images())));
  const float x[] = {1, 2, 3};
  std::vector<float> result(2);
  CHECK(outcome(model_filled(model, 3, x, 2, result.data())) == "");
  CHECK(result == std::vector<float>{6, 6});
}

TEST_CASE("memory of the wrong shape for a result is refused, and leaves the state") {
  const Opened model(GENERATE(from_range(usable_images())));
  float x[] = {1, -2, 3}, memory[4] = {};
  int64_t count = 2;
  const tfc_tensor arguments[] = {{x, TFC_F32, 1, {3}, nullptr}, {&count, TFC_I64, 0, {}, nullptr}};
  tfc_tensor result{memory, TFC_F32, 1, {4}, nullptr};
  const auto wrong_shape = mentions("is f32[2], but its memory is for f32[4]");
  CHECK_THAT(outcome(tfc_call(model, "filled", arguments, 2, &result, 1), TFC_BAD_ARGUMENT), wrong_shape);
  CHECK_THAT(outcome(tfc_call(model, "counted_positives", arguments, 1, &result, 1), TFC_BAD_ARGUMENT), wrong_shape);
  CHECK(model.state("weights") == std::vector<float>{1, 2, 3});

  result.shape[0] = 2;
  CHECK(outcome(tfc_call(model, "counted_positives", arguments, 1, &result, 1)) == "");
  CHECK(memory[1] == 3);
  CHECK(model.state("weights") == std::vector<float>{2, 3, 4});
}

TEST_CASE("an image of another format is refused") {
  const int64_t future[] = {999, 0, 0, 0};
  tfc_model* model = nullptr;
  CHECK_THAT(outcome(tfc_open(reinterpret_cast<const tfc_image*>(future), nullptr, &model), TFC_UNSUPPORTED_VERSION),
             mentions("version 999"));
}

TEST_CASE("threads share a compiled model") {
  const Opened model(GENERATE(from_range(usable_images())));
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        float x[] = {1, 1, 1}, result = 0;
        for (int i = 0; i < 100; ++i) {
          model_pick(model, 3, x, 0, &result);  // Adds 1 to each weight.
          model_predict(model, 1, x, &result);
        }
      });
    }
  }
  CHECK(model.state("weights") == std::vector<float>{801, 802, 803});
}

#ifdef TFC_HAS_GPU_MODEL
TEST_CASE("code for a GPU takes its memory, or says that there is none") {
  if (!has_gpu()) {
    tfc_model* unopened = nullptr;
    CHECK_THAT(outcome(gpu_model_open(nullptr, &unopened), TFC_UNSUPPORTED_PROCESSOR),
               mentions("compiled for cuda:sm_90"));
    return;
  }
  const test::DeviceScope on_gpu("cuda");
  const Opened model(&gpu_model_image, {.device_memory = true});
  const int offset = GENERATE(0, 1);
  const Tensor x = sin(arange(3001, f32)), result = sin(arange(1000, f32));
  const auto address = [](const Tensor& t) { return static_cast<float*>(const_cast<void*>(memory_of(t).data)); };
  CHECK(outcome(gpu_model_predict(model, 1000, address(x) + offset, address(result))) == "");
  CHECK(outcome(tfc_wait(model)) == "");
  CHECK_CLOSE(result, matmul(reshape(x[slice(offset, offset + 3000)], {1000, 3}), array({1.0, 2.0, 3.0})));
}
#endif
