#pragma once

// Python's objects as script values, and back.
//
// | Python | Script |
// | None, bool, int, float, str, slice, range, a dtype | The same |
// | list, tuple, dict | A copy |
// | A dataclass or named tuple | A PythonRecord, which is a nest of its fields |
// | An array of NumPy, PyTorch or JAX | A tensor on the same memory |
// | Any other object | A PythonObject, which passes each use on to Python |

#include <unordered_map>

#include "frontend/script/values/containers.h"
#include "python/src/boundary.h"

namespace tfc::python {

/// Converts the values of one call, so that a list or dict that they share stays shared. It needs the GIL.
class Converter {
 public:
  Value to_value(nb::handle object);
  nb::object to_python(const Value& value);
  /// The arguments of a call from Python. `keywords` is a dict, or null.
  script::Call to_call(nb::handle positional, nb::handle keywords);

  // Lists and dicts cross as copies. After a call, these give the originals what the callee did to the copies.
  void write_back_to_python();
  void write_back_to_script();
  /// For copies that nothing will write back, such as that of an attribute: makes a change to the script's an error.
  void refuse_changes(const char* advice);

 private:
  /// A list or dict on both sides.
  struct Pair {
    nb::object python;
    Value script;
    uint64_t version;       ///< The version of `script` when it crossed.
    nb::object contents{};  ///< If `python` is the copy, what it held when it was made.
  };

  Value container_to_value(nb::handle container);
  Value other_to_value(nb::handle object);
  Values items_to_values(nb::handle iterable);
  nb::object container_to_python(const Value& container);
  nb::object copy_to_python(const Value& container);
  void add_pair(Pair pair);

  std::vector<Pair> pairs_;
  std::unordered_map<const void*, size_t> pair_of_;  ///< By the address of either side.
};

inline Value to_value(nb::handle object) { return Converter().to_value(object); }
inline nb::object to_python(const Value& value) { return Converter().to_python(value); }

/// The tensor that shares the memory of an object with the buffer protocol, or nothing if tfc has no such layout.
std::optional<Tensor> tensor_of_buffer(nb::handle object);

}  // namespace tfc::python
