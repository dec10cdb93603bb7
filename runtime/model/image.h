#pragma once

// What `tfc compile` puts into an object file, and the runtime reads from it.

#include <string>
#include <vector>

#include "runtime/device/cpu_driver.h"
#include "runtime/plan/plan.h"

/// Every later format starts with its version too.
struct tfc_image {
  struct Kernel {
    tfc::rt::CpuKernel::Entry entry;
    const int64_t* scratch_bytes;
  };

  int64_t version;
  const char* manifest;  ///< The text form of a Manifest.
  const char* data;      ///< Arrays and cubins, each aligned to `data_alignment`.
  const Kernel* kernels;
};

namespace tfc::rt {

/// The latest. An object has the earliest that can hold it: 2 adds complex dtypes, and 3 a file of weights, several
/// traces of one function, and ranks.
inline constexpr int64_t image_version = 3;
inline constexpr size_t data_alignment = 64;
/// The state from which code reads its rank. A model sets it when it opens.
inline constexpr const char* rank_state_name = "unnamed.rank";

struct Manifest {
  /// Its place in the data, for a GPU. A CPU's is in the image's table.
  struct Kernel {
    int64_t offset = 0, bytes = 0;
    int group_size = 0;
    int64_t group_bytes = 0;
  };
  /// A variable, or with no name a constant.
  struct Stored {
    std::string name;
    DType dtype;
    std::vector<int64_t> shape;
    int64_t offset;
    bool is_resizable = false;
    std::string key{};  ///< Its name in the file of weights, if there is one. `offset` then means nothing.
  };
  /// One of rank 0 is a number.
  struct Parameter {
    struct Axis {
      std::string name;
      int64_t size = 0;  ///< Of one with no name.
    };
    std::string name;
    DType dtype;
    std::vector<Axis> axes{};
  };
  struct Capture {
    int stored;
    int new_value;  ///< The output that it holds after a call, or -1.
  };
  struct Variant {
    int alignment;  ///< That it needs of every tensor.
    std::vector<int> kernels;
    Plan plan;
  };
  /// One trace. Its Plans take the parameters and then the captures, and give the results first. Other traces of the
  /// function follow it under the same name, and a call runs the first whose chooser accepts it.
  struct Function {
    std::string name;
    std::vector<Parameter> parameters{};
    std::vector<Capture> captures{};
    int results = 0;
    /// Checks what the trace assumed about sizes, and gives for each variant whether they suit it.
    Plan chooser{};
    std::vector<Variant> variants{};
  };

  std::string processor;              ///< As `--target` names it.
  int gpu_architecture = 0;           ///< 0 for a CPU.
  std::vector<std::string> features;  ///< That the CPU needs.
  std::string weights;                ///< The path of the .safetensors file that holds what is stored, if any.
  int ranks = 0;                      ///< The size of the world that it needs, or 0 for any.
  std::vector<Kernel> kernels;
  std::vector<Stored> stored;
  std::vector<Function> functions;
};

std::string to_string(const Manifest& manifest);
Manifest parse_manifest(std::string_view text);

/// "f32[n, 3]"
std::string describe(const Manifest::Parameter& parameter);

}  // namespace tfc::rt
