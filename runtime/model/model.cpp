#include "runtime/model/model.h"

#include <algorithm>
#include <utility>

#include "runtime/cuda/cuda_driver.h"
#include "runtime/distributed/world.h"
#include "runtime/model/cpu_features.h"
#include "runtime/model/weights.h"
#include "runtime/plan/plan_shapes.h"
#include "runtime/support/fail.h"

namespace tfc::rt {
namespace {

Manifest manifest_of(const tfc_image& image) {
  if (image.version < 1 || image.version > image_version)
    throw Refusal(TFC_UNSUPPORTED_VERSION, fmt::format("the object file's format is version {}, and this runtime reads "
                                                       "up to version {}; link with a later runtime",
                                                       image.version, image_version));
  try {
    return parse_manifest(image.manifest);
  } catch (const Error& error) {
    throw Refusal(TFC_UNSUPPORTED_VERSION, error.message());
  }
}

Driver& suitable_driver(const Manifest& manifest, int gpu) {
  try {
    for (const CpuFeature& feature : cpu_features())
      if (!feature.is_usable && std::ranges::count(manifest.features, feature.name) > 0)
        fail("this CPU lacks its {} instructions", feature.name);
    if (manifest.gpu_architecture == 0) return cpu_driver(Device::Kind::cpu);
    // A cubin runs on later revisions of its own major architecture.
    const GpuProperties found = gpu_properties(gpu);
    if (found.architecture / 10 != manifest.gpu_architecture / 10 || found.architecture < manifest.gpu_architecture)
      fail("the {} is sm_{}", found.name, found.architecture);
    return cuda_driver(gpu);
  } catch (const Error& error) {
    throw Refusal(TFC_UNSUPPORTED_PROCESSOR,
                  fmt::format("the code was compiled for {}, but {}", manifest.processor, error.message()));
  }
}

std::shared_ptr<const LoadedKernel> load_kernel(const tfc_image& image, const Manifest& manifest, size_t index,
                                                int gpu) {
  if (const Manifest::Kernel& kernel = manifest.kernels[index]; manifest.gpu_architecture != 0)
    return load_cuda_kernel(gpu, std::string_view(image.data + kernel.offset, kernel.bytes), "tfc_kernel",
                            kernel.group_size, kernel.group_bytes);
  auto kernel = std::make_shared<CpuKernel>();
  kernel->entry = image.kernels[index].entry;
  kernel->scratch_bytes = *image.kernels[index].scratch_bytes;
  return kernel;
}

template <class T>
std::string names_of(const std::vector<T>& all) {
  std::string text;
  std::string_view last;  // The traces of one function follow each other.
  for (const T& one : all) {
    if (one.name.empty() || one.name == last) continue;
    text += (text.empty() ? "" : ", ") + one.name;
    last = one.name;
  }
  return text.empty() ? "none" : text;
}

}  // namespace

Array lent_array(Driver& driver, const void* data, DType dtype, std::vector<int64_t> shape) {
  auto storage = std::make_shared<Storage>(driver, const_cast<void*>(data), nullptr);
  std::byte* first = storage->data();
  auto strides = contiguous_strides(shape);
  return {std::move(storage), first, dtype, std::move(shape), std::move(strides)};
}

Model::Model(const tfc_image& image, const char* weights, int gpu)
    : manifest_(manifest_of(image)), driver_(suitable_driver(manifest_, gpu)) {
  std::vector<std::shared_ptr<const LoadedKernel>> all;
  for (size_t i = 0; i < manifest_.kernels.size(); ++i) all.push_back(load_kernel(image, manifest_, i, gpu));
  for (Manifest::Function& function : manifest_.functions) {
    Loaded& loaded = functions_.emplace_back(std::move(function.chooser), driver_);
    for (const Manifest::Variant& variant : function.variants) {
      std::vector<std::shared_ptr<const LoadedKernel>> kernels;
      for (const int kernel : variant.kernels) kernels.push_back(all[kernel]);
      loaded.variants.emplace_back(variant.plan, std::move(kernels), driver_);
    }
  }
  for (Array& array : initial_arrays(image, weights)) {
    stored_.push_back(driver_.has_host_memory() ? std::move(array) : array.copy_to(driver_));
    mapped_.emplace_back(manifest_.weights.empty() ? nullptr : stored_.back().storage);
  }
  if (manifest_.ranks > 0) join_world();
}

void Model::join_world() {
  if (manifest_.ranks != world::size())
    throw Refusal(TFC_BAD_ARGUMENT, fmt::format("the object was compiled with --ranks {}, but the world has {}",
                                                manifest_.ranks, world::size()));
  if (std::ranges::count(manifest_.stored, rank_state_name, &Manifest::Stored::name) == 0) return;
  const int64_t rank = world::rank();
  set_state(rank_state_name, lent_array(cpu_driver(Device::Kind::cpu), &rank, i64, {}));
}

std::vector<Array> Model::initial_arrays(const tfc_image& image, const char* weights) const {
  try {
    if (!manifest_.weights.empty()) return map_weights(weights ? weights : manifest_.weights, manifest_.stored);
    if (weights) fail("this object holds its own weights, since it was compiled without --weights");
  } catch (const Error& error) {
    throw Refusal(TFC_BAD_ARGUMENT, error.message());
  }
  // A CPU reads the image where it lies. The first call that assigns a variable gives it memory of its own.
  std::vector<Array> arrays;
  for (const Manifest::Stored& stored : manifest_.stored)
    arrays.push_back(lent_array(cpu_driver(Device::Kind::cpu), image.data + stored.offset, stored.dtype, stored.shape));
  return arrays;
}

bool Model::owns(int stored, const Array& array) const {
  return !array.storage->borrowed() || array.storage == mapped_[stored].lock();
}

const Manifest::Function& Model::function(std::string_view name) const {
  const auto found = std::ranges::find(manifest_.functions, name, &Manifest::Function::name);
  if (found != manifest_.functions.end()) return *found;
  throw Refusal(TFC_BAD_ARGUMENT,
                fmt::format("there is no function '{}'; the model has {}", name, names_of(manifest_.functions)));
}

bool Model::communicates(const Manifest::Function& function) const {
  return manifest_.ranks > 1 && rt::communicates(function.variants.front().plan);
}

Model::Choice Model::choose(const Manifest::Function& function, std::vector<Argument>& arguments) const {
  std::string objection;
  for (const Manifest::Function& trace :
       std::span(manifest_.functions).subspan(&function - manifest_.functions.data())) {
    if (trace.name != function.name) break;
    arguments.resize(trace.parameters.size());
    std::vector<Array> captured;
    captured.reserve(trace.captures.size());
    for (const auto& [stored, new_value] : trace.captures) {
      const Array& array = stored_[stored];
      const bool writable = new_value >= 0 && array.storage.use_count() == 1 && owns(stored, array);
      arguments.push_back({&captured.emplace_back(array), 0, writable});
    }
    try {
      return {trace, choose_variant(trace, arguments), std::move(captured)};
    } catch (const Error& error) {
      if (objection.empty()) objection = error.message();
    }
  }
  throw Refusal(TFC_BAD_ARGUMENT, objection);
}

const Executable& Model::choose_variant(const Manifest::Function& trace, std::span<const Argument> arguments) const {
  const Loaded& loaded = functions_[&trace - manifest_.functions.data()];
  const std::vector<Result> suits = loaded.chooser.run(arguments);
  uintptr_t addresses = 0;
  for (const Argument& argument : arguments)
    if (argument.array) addresses |= reinterpret_cast<uintptr_t>(argument.array->data);
  for (size_t i = 0; i < suits.size(); ++i)
    if (suits[i].number && addresses % trace.variants[i].alignment == 0) return loaded.variants[i];
  // The last variant is the most general.
  return loaded.variants.back();
}

std::vector<Array> Model::call(const Manifest::Function& function, std::vector<Argument> arguments,
                               const std::vector<Array>& destinations) {
  std::unique_lock lock(mutex_);
  Choice choice = choose(function, arguments);
  const Executable& executable = choice.executable;
  const std::vector<Manifest::Capture>& captures = choice.trace.captures;
  const bool assigns = std::ranges::any_of(captures, [](const auto& capture) { return capture.new_value >= 0; });
  // A function that only reads the state holds on to it as it is now, so that many such calls can run at once.
  if (!assigns) lock.unlock();

  const auto check_destination = [&](int i, const std::vector<int64_t>& shape) {
    if (const DType dtype = executable.plan().outputs[i].dtype;
        dtype != destinations[i].dtype || shape != destinations[i].shape)
      throw Refusal(TFC_BAD_ARGUMENT,
                    fmt::format("result {} of {} is {}, but its memory is for {}", i, function.name,
                                describe(dtype, shape), describe(destinations[i].dtype, destinations[i].shape)));
  };
  for (int i = 0; i < function.results; ++i) {
    if (!destinations[i].storage) continue;
    if (&destinations[i].driver() == &driver_) arguments.push_back({.array = &destinations[i], .result = i});
    if (!assigns) continue;
    if (const auto shape = foreseen_shape(executable.plan(), i, arguments)) {
      check_destination(i, *shape);
    } else {
      // The old state must outlive a run whose result may turn out not to fit.
      for (Argument& argument : arguments) argument.writable = false;
    }
  }
  std::vector<Result> computed = executable.run(arguments);
  for (int i = 0; i < function.results; ++i)
    if (destinations[i].storage) check_destination(i, computed[i].array.shape);

  for (const auto& [stored, new_value] : captures) {
    if (new_value < 0) continue;
    const Array& array = computed[new_value].array;
    stored_[stored] = owns(stored, array) ? array : array.copy_to(driver_);
  }
  computed.resize(function.results);
  choice.captured.clear();
  for (int i = 0; i < function.results; ++i) {
    Array& array = computed[i].array;
    const bool is_shared = array.storage->borrowed() || (!destinations[i].storage && array.storage.use_count() > 1);
    if (is_shared && array.storage != destinations[i].storage) array = array.copy_to(driver_);
  }
  deliver(arguments, computed);
  std::vector<Array> results;
  for (Result& result : computed) results.push_back(std::move(result.array));
  return results;
}

size_t Model::position_of(std::string_view name) const {
  const auto found = std::ranges::find(manifest_.stored, name, &Manifest::Stored::name);
  if (found != manifest_.stored.end() && !name.empty()) return found - manifest_.stored.begin();
  throw Refusal(TFC_BAD_ARGUMENT,
                fmt::format("there is no state '{}'; the model has {}", name, names_of(manifest_.stored)));
}

Array Model::state(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  return stored_[position_of(name)];
}

void Model::set_state(std::string_view name, const Array& value) {
  const size_t position = position_of(name);
  const Manifest::Stored& wanted = manifest_.stored[position];
  if (value.dtype != wanted.dtype || value.shape.size() != wanted.shape.size() ||
      (value.shape != wanted.shape && !wanted.is_resizable))
    throw Refusal(TFC_BAD_ARGUMENT,
                  fmt::format("state '{}' is {}, but got {}", name, describe(wanted.dtype, wanted.shape),
                              describe(value.dtype, value.shape)));
  Array copy = value.copy_to(driver_);
  const std::lock_guard lock(mutex_);
  stored_[position] = std::move(copy);
}

}  // namespace tfc::rt
