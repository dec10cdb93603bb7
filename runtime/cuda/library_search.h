#pragma once

#include <string>
#include <vector>

namespace tfc::rt {

/// What to pass to `dlopen` for each copy of one of NVIDIA's libraries that the machine may have, best first. `names`
/// are the file names of its versions. The places are, in order:
///
/// 1. The toolkit at $CUDA_HOME.
/// 2. Wherever the dynamic loader looks, for which the result has the bare names.
/// 3. The toolkits at /usr/local/cuda and /usr/local/cuda-*, and the conda environment at $CONDA_PREFIX.
/// 4. NVIDIA's pip wheels: beside tfc's own wheel, on $PYTHONPATH, in $VIRTUAL_ENV, in ~/.local, and
///    beside each `bin` folder on $PATH.
std::vector<std::string> find_cuda_libraries(const std::vector<std::string>& names);

}  // namespace tfc::rt
