// A program that was written against version 1 of the C interface.

#include <stdio.h>

#include "net.h"

int main(void) {
  tfc_model* model;
  if (net_open(NULL, &model) != TFC_OK) return fputs(tfc_last_error(), stderr), 1;
  const int32_t x[2] = {3, 4};
  int32_t result = 0, total[2] = {0, 0};
  tfc_status status = net_add(model, x, 1, &result);
  printf("%d: %d\n", status, result);
  status = net_add(model, x, 2, &result);
  printf("%d: %s\n", status, tfc_last_error());

  tfc_tensor state = {total, TFC_I32, 1, {2}, NULL}, counted = {0};
  status = tfc_get_state(model, "total", &state);
  printf("%d: %d %d\n", status, total[0], total[1]);
  status = net_count_to(model, x, &counted);
  printf("%d:", status);
  for (int64_t i = 0; i < counted.shape[0]; ++i) printf(" %d", ((const int32_t*)counted.data)[i]);
  tfc_release(&counted);
  tfc_close(model);
  return 0;
}
