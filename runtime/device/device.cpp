#include <atomic>
#include <charconv>
#include <cstdlib>

#include "runtime/cuda/cuda_driver.h"
#include "runtime/device/cpu_driver.h"
#include "runtime/support/fail.h"

namespace tfc {
namespace {

std::atomic<rt::Driver& (*)()> sim_driver{nullptr};
std::atomic<rt::Driver*> default_driver{nullptr};

}  // namespace

Device::Device(std::string_view name) {
  if (name == "cpu") return;
  if (name == "auto") {
    kind = rt::gpu_count() > 0 ? Kind::cuda : Kind::cpu;
    index = rt::own_gpu();
    return;
  }
  if (name == "interp" || name == "sim") {
    kind = name == "interp" ? Kind::interp : Kind::sim;
    return;
  }
  kind = Kind::cuda;
  if (name == "cuda") {
    index = rt::own_gpu();
    return;
  }
  constexpr std::string_view prefix = "cuda:";
  if (name.starts_with(prefix)) {
    const auto [rest, error] = std::from_chars(name.begin() + prefix.size(), name.end(), index);
    if (error == std::errc() && rest == name.end() && index >= 0) return;
  }
  fail("unknown device '{}': use auto, cpu, cuda, cuda:N, interp or sim", name);
}

std::string Device::name() const {
  switch (kind) {
    case Kind::cpu: return "cpu";
    case Kind::interp: return "interp";
    case Kind::sim: return "sim";
    case Kind::cuda: break;
  }
  return index == rt::own_gpu() ? "cuda" : fmt::format("cuda:{}", index);
}

rt::Driver& rt::driver_for(Device device) {
  if (device.kind == Device::Kind::cuda) return cuda_driver(device.index);
  if (device.kind != Device::Kind::sim) return cpu_driver(device.kind);
  if (!sim_driver) fail("the sim device needs tfc's compiler, and this program has only its runtime");
  return sim_driver.load()();
}

void rt::install_sim_driver(Driver& (*get)()) { sim_driver = get; }

Device default_device() {
  if (!default_driver) {
    const char* name = std::getenv("TFC_DEVICE");
    set_default_device(name && *name ? name : "cpu");
  }
  return default_driver.load()->device();
}

void set_default_device(Device device) { default_driver = &rt::driver_for(device); }

void synchronize(Device device) { rt::driver_for(device).synchronize(); }

}  // namespace tfc
