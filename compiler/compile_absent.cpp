// Lets the library link while compile.cpp is absent.

#include "compiler/compile.h"
#include "runtime/fail.h"

namespace tfc::compiler {

[[gnu::weak]] Compiled compile(const Program&, const Facts&, const Target&) {
  fail("this build has no code generator");
}
[[gnu::weak]] std::string describe_fusion(const Program&, const Facts&, const Target&) {
  fail("this build has no code generator");
}

}  // namespace tfc::compiler
