#pragma once

// What stands behind the public handles: a TensorState behind each Tensor, and a Cell behind each Variable.

#include <shared_mutex>

#include "compiler/ir/builder.h"
#include "runtime/memory/array.h"
#include "runtime/support/fail.h"
#include "tfc/jit.h"

namespace tfc::detail {

using ir::Op;
using ir::Size;
using ir::Sizes;
using ir::Value;
using ir::Values;

/// What the length of an axis can be.
inline constexpr ir::Range any_size{0, int64_t{1} << 60};

struct TensorState {
  enum class Kind : uint8_t { number, array, traced };

  Kind kind;
  DType dtype;
  bool weak = false;  ///< It takes the dtype of a tensor that it meets, as a plain number does.
  bool donated = false;
  Bits number = 0;
  Bits imaginary = 0;         ///< Of a complex number, whose `number` is its real part.
  mutable rt::Array array{};  ///< A call that takes a donated tensor empties it.
  uint64_t trace = 0;         ///< For a traced tensor, the serial number of the trace that has `value`.
  Value value = ir::no_value;
  const char* refusal = nullptr;  ///< The error for any use of a file's entry whose type tfc lacks.
};

/// Whether a call may overwrite the array without anyone else noticing.
inline bool is_sole_owner(const rt::Array& array) {
  return array.storage.use_count() == 1 && !array.storage->borrowed() && array.is_contiguous();
}

/// A mutex that lets its owner be moved into place. Nothing is locked by then.
struct CellMutex : std::shared_mutex {
  CellMutex() = default;
  CellMutex(const CellMutex&) : std::shared_mutex() {}
};

/// A variable. One that outlives calls holds an array, and each trace that meets it makes a local cell to stand for it.
struct Cell {
  /// Cells and scopes are numbered as they are made, so a cell is outside every open scope with a higher number.
  uint64_t birth;
  rt::Array array{};
  mutable CellMutex mutex{};  ///< Guards the array. A call holds it while it runs, since it may write in place.
  bool is_lent = false;       ///< The array is the caller's memory, and every new value goes there.
  bool is_parameter = false;
  std::shared_ptr<void> attachment{};

  // The rest is for local cells.
  uint64_t trace = 0;           ///< The serial number of its trace, or 0 if it is not local.
  Tensor value{};               ///< What it holds at this point of the trace.
  Value buffer = ir::no_value;  ///< Set in place of `value` for a kernel's group or local buffer.
  bool is_flag = false;         ///< It is one of the bools with which Scopes tracks `break` and its like.

  Values anchors{};       ///< See parameters.h. There is one for each shape that it has had.
  bool was_read = false;  ///< Whether the user has read its present value.

  // Only cells that `detail::local` makes have these. Unlike a variable, such a cell may change its type.
  std::optional<std::string> name{};
  bool fill_with_zeros = false;  ///< A path that does not set it gives zeros, and does not leave it undefined.
  std::string fault{};           ///< The error for reading it, after paths that left it with different types.
};

/// A number above all earlier ones of this process. Traces, cells and scopes all take theirs from here.
uint64_t next_serial();

/// The way into the private members of the public handles.
struct Access {
  static bool is_only_handle(const Tensor& x) { return x.state_.use().use_count() == 1; }
  /// Fails on an undefined tensor, and on one with a refusal.
  static const TensorState& state(const Tensor& x);
  static Tensor tensor(TensorState state);

  static const std::shared_ptr<Cell>& cell(const Variable& variable);
  static Variable variable(Cell cell);

  static Function::State& state(const Function& function) { return *function.state_; }
};

Tensor make_number(DType dtype, Bits bits);
/// From the bits of two f64.
Tensor make_complex_number(Bits real, Bits imaginary);
Tensor make_tensor(rt::Array array);
/// The data of a tensor that is neither traced nor a number.
const rt::Array& array_of(const Tensor& x);

/// The CallSite of a function that calls back into its user's code, whose ops then name their own lines.
class CallingSite {
 public:
  explicit CallingSite(Location where) : outer_(CallSite::current()), site_(where) {}

  template <class F, class... Args>
  auto call(const F& f, const Args&... args) const {
    const CallSite user(outer_, CallSite::Override{});
    return f(args...);
  }

 private:
  Location outer_;
  CallSite site_;
};

}  // namespace tfc::detail
