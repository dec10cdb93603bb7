#pragma once

// This folder is the table of bindings. It has a *row* for each public function: its typed parameters, defaults, help,
// and rule for jagged arguments. Scripts, Python, `help`, Python's type stubs and docs/reference.md all read it.
// frontend/script/binding/binding.h says how to write a row.
//
// Each file holds the rows of one subject. It may use frontend/script/, runtime/, and the public headers of frontend/
// and stdlib/.

#include "frontend/script/binding/binding.h"

namespace tfc::script {

void add_control_flow(Library& library);
void add_convolutions(Library& library);
void add_creation(Library& library);
void add_display(Library& library);
void add_distributed(Library& library);
void add_dtypes(Library& library);
void add_elementwise(Library& library);
void add_fft(Library& library);
void add_files(Library& library);
void add_indexing(Library& library);
void add_jagged(Library& library);
void add_kernels(Library& library);
void add_linalg(Library& library);
void add_losses(Library& library);
void add_matrices(Library& library);
void add_networks(Library& library);
void add_ragged(Library& library);
void add_random(Library& library);
void add_reductions(Library& library);
void add_sorting(Library& library);
void add_sparse(Library& library);
void add_statistics(Library& library);
void add_system(Library& library);
void add_testing(Library& library);
void add_training(Library& library);
void add_transforms(Library& library);
void add_views(Library& library);

/// `tensordot`, whose axes are a count or a pair of lists.
Tensor call_tensordot(const Tensor& a, const Tensor& b, const Value& axes);
/// `variable`, of a tensor or of a ragged batch.
Value variable_of(const Value& initial);

}  // namespace tfc::script
