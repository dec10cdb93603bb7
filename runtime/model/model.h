#pragma once

// runtime/model/ runs what `tfc compile` has made. It reads an object's image (image.h), loads it as a Model (here),
// and offers that to C (c_interface.cpp). The folder may use all of runtime/ but files/.

#include <deque>
#include <mutex>

#include "runtime/model/image.h"
#include "runtime/plan/executable.h"
#include "tfc/runtime.h"

namespace tfc::rt {

/// An error with a code of its own in the C interface.
class Refusal : public Error {
 public:
  Refusal(tfc_status status, const std::string& message) : Error(message), status(status) {}

  tfc_status status;
};

/// An image that is loaded on a device, with a state of its own.
class Model {
 public:
  /// `weights` is null for the file that the manifest names, if it names one.
  Model(const tfc_image& image, const char* weights, int gpu);

  const Manifest& manifest() const { return manifest_; }
  Driver& driver() const { return driver_; }

  const Manifest::Function& function(std::string_view name) const;
  /// The arguments fit the function's parameters. `destinations` has the caller's array for each result, or an empty
  /// one if the result is to get new memory. A result must fit its destination, but is written there only if that is on
  /// this device. A result in new memory shares none of it with the state or with an argument.
  std::vector<Array> call(const Manifest::Function& function, std::vector<Argument> arguments,
                          const std::vector<Array>& destinations);

  /// Whether the function has collectives.
  bool communicates(const Manifest::Function& function) const;

  /// Later calls leave the result as it is.
  Array state(std::string_view name) const;
  void set_state(std::string_view name, const Array& value);

 private:
  struct Loaded {
    Executable chooser;
    std::deque<Executable> variants{};

    Loaded(Plan plan, Driver& driver) : chooser(std::move(plan), {}, driver) {}
  };

  /// One trace of a function, ready to run on the state as it is now.
  struct Choice {
    const Manifest::Function& trace;
    const Executable& executable;
    std::vector<Array> captured;  ///< The arguments point at these.
  };

  /// Appends the captures to the arguments. The mutex is held.
  Choice choose(const Manifest::Function& function, std::vector<Argument>& arguments) const;
  const Executable& choose_variant(const Manifest::Function& trace, std::span<const Argument> arguments) const;
  std::vector<Array> initial_arrays(const tfc_image& image, const char* weights) const;
  void join_world();
  /// Whether the array is in memory that only this model may write.
  bool owns(int stored, const Array& array) const;
  size_t position_of(std::string_view name) const;

  Manifest manifest_;
  Driver& driver_;
  std::deque<Loaded> functions_;
  mutable std::mutex mutex_;  ///< Guards the variables among `stored_`.
  std::vector<Array> stored_;
  std::vector<std::weak_ptr<Storage>> mapped_;  ///< For each of those, its part of the file of weights.
};

/// Memory that someone else keeps alive.
Array lent_array(Driver& driver, const void* data, DType dtype, std::vector<int64_t> shape);

}  // namespace tfc::rt
