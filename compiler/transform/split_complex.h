#pragma once

// Complex values exist only in a trace. Its arithmetic is already in real and imaginary parts, and complex values
// remain where they are moved, carried or added up. This pass makes each of them two real values, so that no later
// pass, schedule or back end meets one:
//
//   z = make_complex(a, b)                 re = gather(a, i)
//   w = gather(z, i)               ->      im = gather(b, i)
//   y = real_part(w) * imag_part(w)        y = re * im
//
// In memory the two parts are neighbours, so a program's own arguments and results take the form that
// `rt::with_real_dtype` gives their arrays. A c64 is then one u64, and loads and stores stay contiguous.

#include "compiler/program.h"

namespace tfc::ir {

/// Leaves a program without complex values as it is.
void split_complex(compiler::Program& program);

}  // namespace tfc::ir
