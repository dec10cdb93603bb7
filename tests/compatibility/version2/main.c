// A program that passes complex tensors through the C interface.

#include <complex.h>
#include <stdio.h>

#include "spectra.h"

int main(void) {
  tfc_model* model;
  if (spectra_open(NULL, &model) != TFC_OK) return fputs(tfc_last_error(), stderr), 1;
  const float complex x[2][4] = {{1, 2 * I, 3, 5}, {4, 0, 0, 0}};
  float complex y[2][4], last[4];
  tfc_status status = spectra_spectrum(model, 2, (const float*)x, (float*)y);
  printf("%d: %g %g %g\n", status, crealf(y[0][1]), cimagf(y[0][1]), crealf(y[1][3]));

  tfc_tensor state = {last, TFC_C64, 1, {4}, NULL};
  status = tfc_get_state(model, "last", &state);
  printf("%d: %g %g\n", status, crealf(last[0]), cimagf(last[0]));

  const double complex z[2] = {1 + 2 * I, 3 + 4 * I};
  double complex turned[2];
  status = spectra_turned(model, (const double*)z, (double*)turned);
  printf("%d: %g %g\n", status, creal(turned[1]), cimag(turned[1]));
  tfc_close(model);
  return 0;
}
