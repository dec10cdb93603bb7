// Written by tfc, for cpu:x86-64. Link with the object file and tfc::runtime.
//
// The state, for tfc_get_state and tfc_set_state:
//   "seen": f32[0, 2] at first

#ifndef TFC_MODEL_history_H
#define TFC_MODEL_history_H

#include <tfc/runtime.h>

/* NOLINTBEGIN(modernize-*): this is C. */
#ifdef __cplusplus
extern "C" {
#endif

extern const tfc_image history_image;

// Makes a model with a state of its own, for tfc_close to free. `options` may be NULL.
static inline tfc_status history_open(const tfc_options* options, tfc_model** model) {
  return tfc_open(&history_image, options, model);
}

// The same with the weights from this file, in place of "history.safetensors".
static inline tfc_status history_open_with_weights(const char* weights, const tfc_options* options, tfc_model** model) {
  return tfc_open_with_weights(&history_image, weights, options, model);
}

// Reads x: f32[n, 2]
// Writes result: f32[]
// Changes the model's state.
static inline tfc_status history_feed(tfc_model* model, int64_t n, const float* x, float* result) {
  const tfc_tensor arguments[] = {
      {(void*)x, TFC_F32, 2, {n, 2}, NULL},
  };
  tfc_tensor results[] = {
      {result, TFC_F32, 0, {0}, NULL},
  };
  return tfc_call(model, "feed", arguments, 1, results, 1);
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
