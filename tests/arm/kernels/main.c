// Reads the arguments of kernels.tfc from the standard input, and writes its result to the standard output.

#include <fpu_control.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels.h"

enum { n = 67, results = 15 };

// Bits of FPCR that a host may have set: flush to zero, default NaN, and the half format that has no infinity.
static const fpu_control_t awkward_mode = 1 << 24 | 1 << 25 | 1 << 26;

static void require(int holds, const char* message) {
  if (holds) return;
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(tfc_status status) { require(status == TFC_OK, tfc_last_error()); }

int main(void) {
  static float x[n * n], edges[n];
  static double result[results * n * n];
  require(fread(x, sizeof x, 1, stdin) && fread(edges, sizeof edges, 1, stdin), "too little input");

  _FPU_SETCW(awkward_mode);
  tfc_model* model;
  check(kernels_open(NULL, &model));
  check(kernels_run(model, n, x, edges, result));
  tfc_close(model);
  fpu_control_t mode = 0;
  _FPU_GETCW(mode);
  require(mode == awkward_mode, "the host's mode has changed");

  return fwrite(result, sizeof result, 1, stdout) == 1 ? 0 : 1;
}
