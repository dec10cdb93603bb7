#include <stdio.h>

#include "history.h"

int main(void) {
  const float x[] = {1, 2, 3, 4, 5, 6};
  tfc_model* model;
  if (history_open(NULL, &model) != TFC_OK) return puts(tfc_last_error()) != 0;
  for (int n = 1; n <= 3; ++n) {
    float total = 0;
    const tfc_status status = history_feed(model, n, x, &total);
    printf("%d: %g\n", status, total);
  }
  tfc_close(model);
  return 0;
}
