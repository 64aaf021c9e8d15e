/* Both public headers as strict C99, running the example of docs/c.md. */
#include <stdio.h>

#include "rondel.h"
#include "rondel_ops.h"

int main(void) {
  float weights[] = {1, -1, 2}, features[] = {1, 2, 3, 0, 4, 1}, scores[] = {-1, -1};
  rd_error error;
  rd_dim batch = 0;
  rd_dim_symbol("batch", 0, 4096, &batch, NULL);

  rd_scope s = rd_scope_create(0);
  rd_array host = {{RD_FLOAT32, 0, 2, {3, 1}}, weights, sizeof weights};
  rd_tensor w = rd_tensor_from_array(s, &host);

  rd_compile_begin(s, NULL);
  rd_spec spec = {RD_FLOAT32, 0, 2, {batch, 3}};
  rd_tensor y = rd_matmul(s, rd_compile_input(s, "features", &spec), w);
  y = rd_add_values(s, rd_value_of_tensor(y), rd_value_of_float(0.5));
  rd_compile_output(s, "score", rd_relu(s, y));
  rd_program program = rd_compile_end(s);

  if (rd_scope_take_error(s, &error) == RD_OK) {
    rd_array input = {{RD_FLOAT32, 0, 2, {2, 3}}, features, sizeof features};
    rd_array output = {.data = scores, .bytes = sizeof scores};
    rd_program_run(program, &input, 1, &output, 1, &error);
  }
  if (error.code != RD_OK) fprintf(stderr, "%s\n", error.message);
  rd_release(program);
  rd_release(s);

  printf("scores: %g %g\n", scores[0], scores[1]);
  return scores[0] == 5.5f && scores[1] == 0 ? 0 : 1;
}
