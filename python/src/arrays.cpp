#include "python/src/arrays.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "frontend/dsl/ops/view_primitives.h"
#include "frontend/dsl/trace/state.h"
#include "python/src/convert.h"
#include "python/src/handles.h"
#include "runtime/cuda/cuda_driver.h"
#include "tfc/interop.h"

namespace tfc::python {
namespace {

/// The `struct` module's code for each dtype, in the order of DType. It has none for bf16.
constexpr const char* buffer_formats[] = {"?", "b", "h", "i", "l", "B", "H", "I", "L", "e", "", "f", "d", "Zf", "Zd"};

std::optional<DType> dtype_of_buffer(const Py_buffer& view) {
  std::string_view format = view.format;
  if (format.size() >= 2 && (format[0] == '@' || format[0] == '=' || format[0] == '<')) format.remove_prefix(1);
  if (format == "q") format = "l";
  if (format == "Q") format = "L";
  for (const DType dtype : dtypes_with_complex)
    if (view.itemsize == size_of(dtype) && format == buffer_formats[static_cast<int>(dtype)]) return dtype;
  return {};
}

void give_buffer_back(Py_buffer* view) {
  if (view->obj && nb::is_alive()) {
    const WithGil gil;
    PyBuffer_Release(view);
  }
  delete view;
}

/// What a consumer of the buffer protocol holds. While it does, tfc leaves the memory as it is.
struct Exported {
  rt::Array array;
  std::vector<Py_ssize_t> byte_strides{};
};

rt::Array host_array(nb::handle self, int flags) {
  const Tensor x = tensor_of(self);
  const auto has = [&](int wanted) { return (flags & wanted) == wanted; };
  return in_tfc([&] {
    if (!detail::array_of(x).driver().has_host_memory())
      fail("this tensor is on {}; move it with to(\"cpu\")", x.device().name());
    if (x.dtype() == bf16) fail("the buffer protocol has no bf16; convert the tensor with astype");
    if (has(PyBUF_WRITABLE)) fail("a tensor's memory is read-only; copy it");
    if (has(PyBUF_F_CONTIGUOUS) && x.rank() > 1) fail("a tensor's memory is in row-major order");
    const bool needs_packing =
        !has(PyBUF_STRIDES) || has(PyBUF_C_CONTIGUOUS) || has(PyBUF_F_CONTIGUOUS) || has(PyBUF_ANY_CONTIGUOUS);
    rt::Array array = detail::array_of(x);
    if (needs_packing) outside_trace([&] { array = detail::array_of(detail::contiguous(x)); });
    array.driver().synchronize();
    return array;
  });
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) try {
  auto* exported = new Exported{host_array(self, flags)};
  rt::Array& array = exported->array;
  for (const int64_t stride : array.strides) exported->byte_strides.push_back(stride * size_of(array.dtype));
  *view = {.buf = array.data,
           .obj = Py_NewRef(self),
           .len = static_cast<Py_ssize_t>(array.bytes()),
           .itemsize = size_of(array.dtype),
           .readonly = 1,
           .ndim = flags & PyBUF_ND ? array.rank() : 1,
           .format = flags & PyBUF_FORMAT ? const_cast<char*>(buffer_formats[static_cast<int>(array.dtype)]) : nullptr,
           .shape = flags & PyBUF_ND ? array.shape.data() : nullptr,
           .strides = (flags & PyBUF_STRIDES) == PyBUF_STRIDES ? exported->byte_strides.data() : nullptr,
           .internal = exported};
  return 0;
} catch (...) {
  view->obj = nullptr;
  set_python_error("SharingError");
  return -1;
}

void release_buffer(PyObject*, Py_buffer* view) { delete static_cast<Exported*>(view->internal); }

// A consumer renames a capsule to take over its tensor. One that nobody took frees the tensor itself.
constexpr const char *legacy_name = "dltensor", *versioned_name = "dltensor_versioned";

Tensor take_capsule(nb::handle capsule) {
  const bool is_versioned = PyCapsule_IsValid(capsule.ptr(), versioned_name);
  void* managed = PyCapsule_GetPointer(capsule.ptr(), is_versioned ? versioned_name : legacy_name);
  if (!managed) throw nb::python_error();
  PyCapsule_SetName(capsule.ptr(), is_versioned ? "used_dltensor_versioned" : "used_dltensor");
  return in_tfc([&] {
    return is_versioned ? from_dlpack(static_cast<DLManagedTensorVersioned*>(managed))
                        : from_dlpack(static_cast<DLManagedTensor*>(managed));
  });
}

void drop_capsule(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, versioned_name) && !PyCapsule_IsValid(capsule, legacy_name)) return;
  const nb::error_scope pending;
  const auto free_tensor = [&] {
    take_capsule(capsule);  // The tensor is dropped at once, which calls the capsule's deleter.
    return nb::none();
  };
  Py_XDECREF(guarded(free_tensor));
}

/// `stream` is the consumer's, which must see the tensor as ready.
nb::object to_capsule(nb::handle self, bool is_versioned, std::optional<uintptr_t> stream) {
  const Tensor x = tensor_of(self);
  void* managed = failing_as("SharingError", [&] {
    return in_tfc([&] {
      void* made = is_versioned ? static_cast<void*>(to_dlpack(x)) : to_legacy_dlpack(x);
      if (stream) rt::order_cuda_stream(x.device().index, reinterpret_cast<void*>(*stream));
      return made;
    });
  });
  return nb::steal(PyCapsule_New(managed, is_versioned ? versioned_name : legacy_name, drop_capsule));
}

nb::bytes to_bytes(nb::handle self) {
  const Tensor x = tensor_of(self);
  const UserLine line;
  const rt::Array array = detail::array_of(x);
  auto bytes = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(array.bytes())));
  if (!bytes.is_valid()) throw nb::python_error();
  char* to = PyBytes_AS_STRING(bytes.ptr());
  in_tfc([&] { array.download(to); });
  return bytes;
}

nb::object from_bytes(const nb::bytes& bytes, const DTypeHandle& type, nb::handle sizes, const std::string& device) {
  const std::vector<int64_t> shape = to_value(sizes).integers();
  const void* data = bytes.data();
  const size_t size = bytes.size();
  return to_python(in_tfc([&] {
    if (rt::checked_bytes(type.dtype, shape) != size)
      fail("{} cannot be made of {} bytes", rt::describe(type.dtype, shape), size);
    rt::Array array = rt::Array::allocate(rt::driver_for(Device(device)), type.dtype, shape);
    array.driver().upload(array.data, data, size);
    return detail::make_tensor(std::move(array));
  }));
}

/// A tensor with memory of its own, which nothing outside tfc can change.
nb::object owned(nb::handle self, bool always_copies) {
  const Tensor x = tensor_of(self);
  if (x.is_traced()) return to_python(x);
  return to_python(in_tfc([&] {
    rt::Array array = detail::array_of(x);
    if (always_copies || array.storage->is_live()) {
      outside_trace([&] { array = detail::array_of(detail::contiguous(x)); });
      if (array.storage == detail::array_of(x).storage) array = array.copy_to(array.driver());
    }
    return detail::make_tensor(std::move(array));
  }));
}

bool shares_memory(nb::handle a, nb::handle b) {
  const Tensor first = tensor_of(a);
  const Tensor second = tensor_of(b);
  return in_tfc([&] { return detail::array_of(first).storage == detail::array_of(second).storage; });
}

}  // namespace

const PyType_Slot buffer_slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)},
                                    {Py_bf_releasebuffer, reinterpret_cast<void*>(release_buffer)},
                                    {}};

std::optional<Tensor> tensor_of_buffer(nb::handle object) {
  std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> view(new Py_buffer{}, give_buffer_back);
  if (PyObject_GetBuffer(object.ptr(), view.get(), PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return {};
  }
  const std::optional<DType> dtype = dtype_of_buffer(*view);
  if (!dtype || reinterpret_cast<uintptr_t>(view->buf) % view->itemsize != 0) return {};
  rt::Array array{
      .data = static_cast<std::byte*>(view->buf), .dtype = *dtype, .shape = {view->shape, view->shape + view->ndim}};
  rt::checked_bytes(array.dtype, array.shape);
  array.strides = rt::contiguous_strides(array.shape);
  for (int axis = 0; view->strides && axis < view->ndim; ++axis) {
    if (view->strides[axis] % view->itemsize != 0) return {};
    array.strides[axis] = view->strides[axis] / view->itemsize;
  }
  const auto release = [held = view.get()] { give_buffer_back(held); };
  array.storage = std::make_shared<rt::Storage>(rt::driver_for(Device()), array.data, release);
  std::ignore = view.release();
  array.storage->mark_as_live();
  return detail::make_tensor(std::move(array));
}

void bind_arrays(nb::module_& module) {
  module.def("from_buffer", [](nb::handle object) { return to_python(tensor_of_buffer(object).value_or(Tensor())); });
  module.def("from_capsule", [](nb::handle capsule) {
    const Tensor borrowed = take_capsule(capsule);
    detail::array_of(borrowed).storage->mark_as_live();
    return to_python(borrowed);
  });
  module.def("to_capsule", to_capsule, nb::arg("x"), nb::arg("is_versioned"), nb::arg("stream").none());
  module.def("to_bytes", to_bytes);
  module.def("from_bytes", from_bytes);
  module.def("owned", owned);
  module.def("shares_memory", shares_memory);
  module.def("cuda_stream",
             [](int index) { return reinterpret_cast<uintptr_t>(in_tfc([&] { return rt::cuda_stream(index); })); });
  module.def("use_cuda_stream", [](int index, uintptr_t stream) {
    in_tfc([&] { rt::use_cuda_stream(index, reinterpret_cast<void*>(stream)); });
  });
}

}  // namespace tfc::python
