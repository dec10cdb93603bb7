// Written by tfc, for cpu:x86-64. Link with the object file and tfc::runtime.
//
// The state, for tfc_get_state and tfc_set_state:
//   "total": i32[2]

#ifndef TFC_MODEL_net_H
#define TFC_MODEL_net_H

#include <tfc/runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

extern const tfc_image net_image;

// Makes a model with a state of its own, for tfc_close to free. `options` may be NULL.
static inline tfc_status net_open(const tfc_options* options, tfc_model** model) {
  return tfc_open(&net_image, options, model);
}

// Reads x: i32[2]
// Writes result: i32[]
// Changes the model's state.
static inline tfc_status net_add(tfc_model* model, const int32_t* x, int64_t times, int32_t* result) {
  const tfc_tensor arguments[] = {
      {(void*)x, TFC_I32, 1, {2}, NULL},
      {&times, TFC_I64, 0, {0}, NULL},
  };
  tfc_tensor results[] = {
      {result, TFC_I32, 0, {0}, NULL},
  };
  return tfc_call(model, "add", arguments, 2, results, 1);
}

// Reads n: i32[1]
// Allocates result: i32[?], for tfc_release
static inline tfc_status net_count_to(tfc_model* model, const int32_t* n, tfc_tensor* result) {
  const tfc_tensor arguments[] = {
      {(void*)n, TFC_I32, 1, {1}, NULL},
  };
  tfc_tensor results[] = {
      {NULL, TFC_NO_DTYPE, 0, {0}, NULL},
  };
  const tfc_status status = tfc_call(model, "count_to", arguments, 1, results, 1);
  *result = results[0];
  return status;
}

#ifdef __cplusplus
}
#endif

#endif
