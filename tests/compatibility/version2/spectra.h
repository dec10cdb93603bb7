// Written by tfc, for cpu:x86-64. Link with the object file and tfc::runtime.
//
// The state, for tfc_get_state and tfc_set_state:
//   "last": c64[4] at first

#ifndef TFC_MODEL_spectra_H
#define TFC_MODEL_spectra_H

#include <tfc/runtime.h>

/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {
#endif

extern const tfc_image spectra_image;

// Makes a model with a state of its own, for tfc_close to free. `options` may be NULL.
static inline tfc_status spectra_open(const tfc_options* options, tfc_model** model) {
  return tfc_open(&spectra_image, options, model);
}

// Reads x: c64[n, 4]
// Writes result: c64[n, 4]
// Needs 0 <= n - 1
// Changes the model's state.
static inline tfc_status spectra_spectrum(tfc_model* model, int64_t n, const float* x, float* result) {
  const tfc_tensor arguments[] = {
      {(void*)x, TFC_C64, 2, {n, 4}, NULL},
  };
  tfc_tensor results[] = {
      {result, TFC_C64, 2, {n, 4}, NULL},
  };
  return tfc_call(model, "spectrum", arguments, 1, results, 1);
}

// Reads z: c128[2]
// Writes result: c128[2]
static inline tfc_status spectra_turned(tfc_model* model, const double* z, double* result) {
  const tfc_tensor arguments[] = {
      {(void*)z, TFC_C128, 1, {2}, NULL},
  };
  tfc_tensor results[] = {
      {result, TFC_C128, 1, {2}, NULL},
  };
  return tfc_call(model, "turned", arguments, 1, results, 1);
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
