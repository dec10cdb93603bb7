// Checks what C hands over, moves it to the model's device, and turns exceptions into codes.

#include <algorithm>
#include <map>

#include "runtime/cuda/cuda_driver.h"
#include "runtime/distributed/world.h"
#include "runtime/model/model.h"
#include "runtime/support/fail.h"
#include "runtime/support/per_thread.h"

struct tfc_model {
  tfc_model(const tfc_image& image, const char* weights, const tfc_options& options)
      : model(image, weights, options.gpu),
        caller_driver(options.device_memory ? model.driver() : tfc::rt::cpu_driver(tfc::Device::Kind::cpu)),
        lends_stream(options.stream && model.manifest().gpu_architecture != 0) {
    if (lends_stream) tfc::rt::use_cuda_stream(options.gpu, options.stream, this);
  }
  ~tfc_model() {
    if (lends_stream) tfc::rt::take_back_cuda_stream(model.driver().device().index, this);
  }

  tfc::rt::Model model;
  tfc::rt::Driver& caller_driver;  ///< Whose memory the caller's tensors are in.
  bool lends_stream;
};

namespace tfc::rt {
namespace {

static_assert(TFC_MOST_AXES == most_axes && TFC_C128 == static_cast<int>(c128) + 1);

std::string& last_error() { return per_thread<std::string, struct LastError>(); }

tfc_status reported(FunctionRef<void()> work) noexcept {
  const detail::StandardFloatMode mode;
  try {
    work();
    return TFC_OK;
  } catch (const std::exception& exception) {
    const auto* error = dynamic_cast<const Error*>(&exception);
    const auto* refusal = dynamic_cast<const Refusal*>(&exception);
    last_error() = error && !error->where() ? error->message() : exception.what();
    return refusal ? refusal->status : TFC_FAILED;
  }
}

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(TFC_BAD_ARGUMENT, fmt::vformat(format, fmt::make_format_args(args...)));
}

template <class T>
T* required(T* pointer, std::string_view what) {
  if (!pointer) refuse("{} is a null pointer", what);
  return pointer;
}

Array array_of(const tfc_tensor& tensor, Driver& driver, std::string_view what) {
  try {
    if (tensor.dtype <= TFC_NO_DTYPE || tensor.dtype > TFC_C128) fail("it has no dtype");
    if (tensor.rank < 0 || tensor.rank > most_axes) fail("its rank is {}", tensor.rank);
    const auto dtype = static_cast<DType>(tensor.dtype - 1);
    std::vector<int64_t> shape(tensor.shape, tensor.shape + tensor.rank);
    if (checked_bytes(dtype, shape) > 0 && !tensor.data) fail("its data is a null pointer");
    if (reinterpret_cast<uintptr_t>(tensor.data) % std::min(size_of(dtype), 8) != 0) fail("its data is not aligned");
    return lent_array(driver, tensor.data, dtype, std::move(shape));
  } catch (const Error& error) {
    refuse("bad tensor for {}: {}", what, error.message());
  }
}

void check_fit(const Manifest::Parameter& parameter, const Array& array, std::map<std::string_view, int64_t>& sizes) {
  bool fits = array.dtype == parameter.dtype && array.shape.size() == parameter.axes.size();
  std::string known;
  for (size_t axis = 0; fits && axis < array.shape.size(); ++axis) {
    const auto& [name, fixed] = parameter.axes[axis];
    const int64_t wanted = name.empty() ? fixed : sizes.try_emplace(name, array.shape[axis]).first->second;
    fits = array.shape[axis] == wanted;
    if (!fits && !name.empty()) known = fmt::format(" with {} = {}", name, wanted);
  }
  if (!fits)
    refuse("argument '{}' must be {}{}, but got {}", parameter.name, describe(parameter), known,
           describe(array.dtype, array.shape));
}

/// As a Plan takes it.
Bits number_in(const Array& scalar) {
  const Bits bits = read_element(scalar.dtype, scalar.data);
  return is_float(scalar.dtype) ? convert(scalar.dtype, f64, bits) : bits;
}

/// Writes to the caller's memory, or with no `destination` gives the caller the array, which nothing else may refer to.
void hand_over(Array array, const Array& destination, Driver& caller_driver, tfc_tensor& tensor) {
  if (destination.storage) {
    if (destination.dtype != array.dtype || destination.shape != array.shape)
      refuse("the memory for {} is described as {}", describe(array.dtype, array.shape),
             describe(destination.dtype, destination.shape));
    if (&array.driver() != &caller_driver) return array.download(destination.data);
    if (array.data != destination.data) caller_driver.copy(destination.data, array.data, array.bytes());
    return;
  }
  auto* owned = new Array(&array.driver() == &caller_driver ? std::move(array) : array.copy_to(caller_driver));
  tensor = {owned->data, static_cast<tfc_dtype>(static_cast<int>(owned->dtype) + 1), owned->rank(), {}, owned};
  std::ranges::copy(owned->shape, tensor.shape);
}

Array destination_of(const tfc_tensor& tensor, Driver& caller_driver) {
  return tensor.dtype == TFC_NO_DTYPE ? Array() : array_of(tensor, caller_driver, "a result");
}

void call(tfc_model& handle, const Manifest::Function& function, std::span<const tfc_tensor> given,
          std::span<tfc_tensor> results) {
  Driver& device = handle.model.driver();
  const std::string& name = function.name;
  if (given.size() != function.parameters.size() || results.size() != function.results)
    refuse("{} takes {} arguments and gives {} results, but the call has {} and {}", name, function.parameters.size(),
           function.results, given.size(), results.size());

  std::vector<Array> arrays(given.size()), destinations;
  std::vector<Argument> arguments;
  std::map<std::string_view, int64_t> sizes;
  for (size_t i = 0; i < given.size(); ++i) {
    Array& array = arrays[i];
    array = array_of(given[i], handle.caller_driver, function.parameters[i].name);
    check_fit(function.parameters[i], array, sizes);
    if (array.rank() > 0 && &handle.caller_driver != &device) array = array.copy_to(device);
    arguments.push_back(array.rank() > 0 ? Argument{&array} : Argument{.number = number_in(array)});
  }
  for (const tfc_tensor& result : results) destinations.push_back(destination_of(result, handle.caller_driver));

  std::vector<Array> computed = handle.model.call(function, std::move(arguments), destinations);
  if (&handle.caller_driver != &device) device.synchronize();
  for (size_t i = 0; i < results.size(); ++i)
    hand_over(std::move(computed[i]), destinations[i], handle.caller_driver, results[i]);
}

}  // namespace
}  // namespace tfc::rt

using namespace tfc::rt;

const char* tfc_last_error() { return last_error().c_str(); }

void tfc_release(tfc_tensor* tensor) {
  if (!tensor) return;
  delete static_cast<Array*>(tensor->owner);
  *tensor = {};
}

tfc_status tfc_open(const tfc_image* image, const tfc_options* options, tfc_model** model) {
  return tfc_open_with_weights(image, nullptr, options, model);
}

tfc_status tfc_open_with_weights(const tfc_image* image, const char* weights, const tfc_options* options,
                                 tfc_model** model) {
  return reported([&] {
    *required(model, "the place for the model") = nullptr;
    *model = new tfc_model(*required(image, "the image"), weights, options ? *options : tfc_options{.gpu = own_gpu()});
  });
}

void tfc_close(tfc_model* model) { delete model; }

tfc_status tfc_call(tfc_model* model, const char* function, const tfc_tensor* arguments, size_t argument_count,
                    tfc_tensor* results, size_t result_count) {
  return reported([&] {
    if (argument_count > 0) required(arguments, "the list of arguments");
    if (result_count > 0) required(results, "the list of results");
    const Manifest::Function& called =
        required(model, "the model")->model.function(required(function, "the function's name"));
    const auto run = [&] { call(*model, called, {arguments, argument_count}, {results, result_count}); };
    // The other ranks must also hear of an argument that only this one refuses.
    if (model->model.communicates(called)) return world::together(run);
    run();
  });
}

tfc_status tfc_wait(tfc_model* model) {
  return reported([&] { required(model, "the model")->model.driver().synchronize(); });
}

tfc_status tfc_world(int* rank, int* size) {
  return reported([&] {
    *required(rank, "the place for the rank") = world::rank();
    *required(size, "the place for the size") = world::size();
  });
}

tfc_status tfc_use_communicator(int handle) {
  return reported([&] { world::use_communicator(handle); });
}

tfc_status tfc_trim_memory() {
  return reported([] { tfc::trim_memory(); });
}

const char* tfc_state_name(const tfc_model* model, size_t index) {
  if (!model) return nullptr;
  size_t named = 0;
  for (const Manifest::Stored& stored : model->model.manifest().stored) {
    if (stored.name.empty()) continue;
    if (named == index) return stored.name.c_str();
    ++named;
  }
  return nullptr;
}

tfc_status tfc_get_state(tfc_model* model, const char* name, tfc_tensor* value) {
  return reported([&] {
    const Array held = required(model, "the model")->model.state(required(name, "the name"));
    const Array destination = destination_of(*required(value, "the value"), model->caller_driver);
    hand_over(destination.storage ? held : held.copy_to(model->caller_driver), destination, model->caller_driver,
              *value);
  });
}

tfc_status tfc_set_state(tfc_model* model, const char* name, const tfc_tensor* value) {
  return reported([&] {
    Model& target = required(model, "the model")->model;
    required(name, "the name");
    target.set_state(name, array_of(*required(value, "the value"), model->caller_driver, name));
  });
}
