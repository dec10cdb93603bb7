#pragma once

#include <memory>
#include <type_traits>
#include <utility>

namespace tfc {

template <class Signature>
class FunctionRef;

/// A callable that is borrowed for the length of one call. Unlike std::function it never allocates, and costs the
/// compiler almost nothing.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F>
    requires(!std::is_same_v<std::remove_cvref_t<F>, FunctionRef> && std::is_invocable_r_v<Result, F&, Args...>)
  FunctionRef(F&& f)
      : object_(const_cast<void*>(reinterpret_cast<const void*>(std::addressof(f)))),
        call_([](void* object, Args... args) -> Result {
          return static_cast<Result>(
              (*reinterpret_cast<std::remove_reference_t<F>*>(object))(std::forward<Args>(args)...));
        }) {}

  Result operator()(Args... args) const { return call_(object_, std::forward<Args>(args)...); }

 private:
  void* object_;
  Result (*call_)(void*, Args...);
};

}  // namespace tfc
