// The kernels of `tfc.torch_op`. They reach PyTorch through its Python objects alone, so tfc builds without it and
// works with any of its versions.

#include <nanobind/stl/string.h>

#include <algorithm>

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/state.h"
#include "frontend/script/values/nest.h"
#include "python/src/compiled.h"
#include "python/src/convert.h"
#include "python/src/handles.h"
#include "runtime/device/hosted_call.h"

namespace tfc::python {
namespace {

nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

/// What the kernels use of PyTorch. Looking a name up by its C string would cost more than using it.
struct Torch {
  Torch() {
    for (const DType dtype : dtypes_with_complex)
      dtypes[static_cast<int>(dtype)] = helper("_torch", "torch_dtype")(dtype_object(dtype)).release();
  }

  nb::handle tensor_type = nb::object(nb::module_::import_("torch").attr("Tensor")).release();
  nb::handle empty = nb::object(nb::module_::import_("torch").attr("empty")).release();
  nb::handle current_stream = helper("_torch", "current_stream").release();
  nb::handle dtypes[std::size(dtypes_with_complex)];
  nb::handle data_ptr = interned("data_ptr"), dtype = interned("dtype"), shape = interned("shape"),
             stride = interned("stride"), device = interned("device"), get_device = interned("get_device"),
             resize = interned("resize_");
};

const Torch& torch() {
  static const Torch& found = *new Torch;
  return found;
}

std::vector<int64_t> integers_in(nb::handle tuple) {
  std::vector<int64_t> integers;
  for (const nb::handle item : nb::borrow<nb::tuple>(tuple)) integers.push_back(nb::cast<int64_t>(item));
  return integers;
}

void* address_of(nb::handle tensor) { return PyLong_AsVoidPtr(tensor.attr(torch().data_ptr)().ptr()); }

/// One call of an op.
class TorchCall {
 public:
  explicit TorchCall(const nb::tuple& arguments) {
    for (const nb::handle argument : arguments)
      call_.positional.push_back(nb::isinstance(argument, torch().tensor_type) ? borrowed(argument)
                                                                               : to_value(argument));
    if (!driver_) fail("an op needs a tensor among its arguments, whose device it runs on");
  }

  nb::object run(const Compiled& function) {
    const Device device = driver_->device();
    void* stream =
        device.kind == Device::Kind::cuda ? PyLong_AsVoidPtr(torch().current_stream(device.index).ptr()) : nullptr;
    const auto allocator = [&](DType dtype, int64_t count) { return allocate(dtype, count); };
    std::vector<rt::Array> results;
    {
      const WithoutGil unlocked;
      const rt::HostedCall hosted(device, stream, allocator);
      for (const Value& result : function(call_).items()) results.push_back(in_own_block(result.tensor(), results));
    }
    nb::list tensors;
    for (const rt::Array& result : results) tensors.append(torch_tensor(result));
    return tensors.size() == 1 ? nb::object(tensors[0]) : nb::tuple(tensors);
  }

 private:
  /// The deleter of a Storage whose memory is a PyTorch tensor's. PyTorch's allocator gets the memory back once neither
  /// tfc nor a result holds it.
  struct Block {
    SharedObject tensor;
    DType dtype;

    void operator()(rt::Storage* storage) {
      delete storage;
      tensor.reset();
    }
  };

  /// PyTorch frees memory in the order of its stream, so an argument need only live while the work is queued.
  Value borrowed(nb::handle tensor) {
    const nb::object dtype = tensor.attr(torch().dtype);
    const auto* known = std::ranges::find(torch().dtypes, dtype.ptr(), [](nb::handle type) { return type.ptr(); });
    if (known == std::end(torch().dtypes)) fail("tfc has no dtype for {}", nb::str(dtype).c_str());
    const int gpu = nb::cast<int>(tensor.attr(torch().get_device)());
    rt::Driver& driver = rt::driver_for(gpu < 0 ? Device() : Device(Device::Kind::cuda, gpu));
    if (!driver_) {
      driver_ = &driver;
      torch_device_ = tensor.attr(torch().device);
    }
    auto storage = std::make_shared<rt::Storage>(driver, address_of(tensor), nullptr);
    std::byte* data = storage->data();
    return detail::make_tensor({std::move(storage), data, dtypes_with_complex[known - torch().dtypes],
                                integers_in(tensor.attr(torch().shape)), integers_in(tensor.attr(torch().stride)())});
  }

  std::shared_ptr<rt::Storage> allocate(DType dtype, int64_t count) {
    const WithGil gil;
    // An empty tensor would have no address.
    const nb::object tensor =
        torch().empty(std::max<int64_t>(count, 1), nb::arg("dtype") = torch().dtypes[static_cast<int>(dtype)],
                      nb::arg("device") = torch_device_);
    return {new rt::Storage(*driver_, address_of(tensor), nullptr), Block{shared(tensor), dtype}};
  }

  /// The result in a Block of its own, copied if need be. PyTorch requires that an op's result share no memory with an
  /// argument, a constant or another result.
  rt::Array in_own_block(const Tensor& result, std::span<const rt::Array> earlier) {
    const rt::Array packed = detail::array_of(detail::contiguous(result));
    const Block* block = std::get_deleter<Block>(packed.storage);
    const bool is_taken = std::ranges::count(earlier, packed.storage, &rt::Array::storage) > 0;
    // A constant has a second owner besides the result, in the trace.
    const bool is_constant = packed.storage.use_count() > 2;
    const bool starts_block = block && block->dtype == packed.dtype && packed.data == packed.storage->data();
    if (starts_block && !is_taken && !is_constant) return packed;
    rt::Array copy = packed;
    copy.storage = allocate(packed.dtype, packed.numel());
    copy.data = copy.storage->data();
    driver_->copy(copy.data, packed.data, packed.bytes());
    return copy;
  }

  static nb::object torch_tensor(const rt::Array& result) {
    nb::list shape;
    for (const int64_t size : result.shape) shape.append(size);
    return nb::handle(std::get_deleter<Block>(result.storage)->tensor.get()).attr(torch().resize)(shape);
  }

  script::Call call_;
  rt::Driver* driver_ = nullptr;
  nb::object torch_device_;
};

}  // namespace

void bind_torch(nb::module_& module) {
  module.def("run_torch_op", [](const Compiled& function, const nb::args& arguments) {
    const CallSite standard_floats({});
    return TorchCall(arguments).run(function);
  });
}

}  // namespace tfc::python
