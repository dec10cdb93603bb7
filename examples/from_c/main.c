// Trains the model of line.tfc from C, with no compiler at run time.

#include <stdio.h>
#include <stdlib.h>

#include "line.h"

static void check(tfc_status status) {
  if (status == TFC_OK) return;
  fprintf(stderr, "%s\n", tfc_last_error());
  exit(1);
}

int main(void) {
  const float x[4][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {1, 1, 1}};
  const float y[4] = {2, -1, 3, 4};
  float loss = 0, weights[3];

  tfc_model* model;
  check(line_open(NULL, &model));
  for (int i = 0; i < 300; ++i) check(line_step(model, 4, x[0], y, &loss));
  tfc_tensor state = {weights, TFC_F32, 1, {3}, NULL};
  check(tfc_get_state(model, "weights", &state));
  printf("loss %.4f, weights %.2f %.2f %.2f\n", loss, weights[0], weights[1], weights[2]);
  tfc_close(model);
  return 0;
}
