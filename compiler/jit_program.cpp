#include "compiler/jit_program.h"

#include "compiler/interp/interp.h"

namespace tfc::compiler {

class JitProgram::Variants {
 public:
  Program program;
  Device device;
};

JitProgram::JitProgram(Program program, Device device, int64_t /*largest_constant*/)
    : variants_(new Variants{std::move(program), device}) {}

JitProgram::~JitProgram() = default;

const Program& JitProgram::program() const { return variants_->program; }

std::vector<rt::Result> JitProgram::run(std::span<const rt::Argument> arguments,
                                        std::span<const int64_t> symbols) const {
  rt::Driver& driver = rt::driver_for(variants_->device);
  std::vector<rt::Result> results;
  for (rt::Array& array : interp::run(program().graph, arguments, {symbols.begin(), symbols.end()}))
    results.push_back({&array.driver() == &driver ? std::move(array) : array.copy_to(driver)});
  return results;
}

}  // namespace tfc::compiler
