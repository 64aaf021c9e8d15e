/* The manual's C, as strict C99. It runs in a folder with the files of snippets_test.py. */
#include <stdio.h>

#include "rondel.h"
#include "rondel_ops.h"

static void Compile(void) {
  float weights[] = {1, -1, 2}, features[] = {1, 2, 3, 0, 4, 1}, scores[2] = {0};
  rd_error error;
  rd_dim batch = 0;
  rd_dim_symbol("batch", 0, 4096, &batch, NULL);

  rd_scope s = rd_scope_create(0);
  rd_array host = {
      {RD_FLOAT32, 0, 2, {3, 1}}, weights, sizeof weights}; /* dtype, device, rank, shape */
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
    rd_program_run(program, &input, 1, &output, 1, &error); /* scores: 5.5, 0 */
  }
  if (error.code != RD_OK) fprintf(stderr, "%s\n", error.message);
  rd_release(program);
  rd_release(s);
  printf("%g %g\n", scores[0], scores[1]);
}

static void Load(void) {
  static float cache[1024 * 64];
  float mean = 0;
  rd_array output = {.data = &mean, .bytes = sizeof mean};
  rd_error error = {0};
  rd_load_options options = {.size = sizeof options, .max_concurrency = 8};
  rd_program program = rd_program_load("step.rondel", &options, &error);

  int64_t position = 7;
  rd_array inputs[] = {
      {{RD_FLOAT32, 0, 2, {1024, 64}}, cache, sizeof cache},       /* writable: updated in place */
      {{RD_INT64, 0, RD_RANK_NUMBER}, &position, sizeof position}, /* a dim or a scalar */
  }; /* the rest take their defaults */
  rd_program_run(program, inputs, 2, &output, 1, &error);
  printf("%g%s\n", mean, error.message);
}

static void LoadOnnx(void) {
  rd_error error = {0};
  int64_t bounds[] = {1, 1, 1, 512}; /* The least and the greatest size of each name. */
  rd_program program =
      rd_program_load_onnx("model.onnx", NULL, "batch\nsequence", bounds, 4, &error);
  printf("%s%s\n", rd_program_name(rd_scope_create(0), program, RD_PROGRAM_INPUTS, 0),
         error.message);
}

static void Print(rd_scope scope, rd_tensor pair) {
  float elements[2] = {0};
  rd_tensor_read(scope, pair, elements, sizeof elements);
  printf("%g %g\n", elements[0], elements[1]);
}

static void Jit(rd_scope s, rd_jit jit, rd_tensor x) {
  rd_jit_begin(s, jit, &x, 1);
  rd_tensor rows = rd_jit_dynamic_axis(s, x, 0, "batch"); /* optional; the body uses this view */
  rd_tensor y = rd_relu(s, rows);
  rd_jit_end(s, &y, 1); /* y has plain sizes again */
  const char* warning = rd_jit_take_warning(s, jit);
  if (warning) fprintf(stderr, "%s\n", warning);
  Print(s, y);
}

/* NOLINTBEGIN(readability-identifier-naming,misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"
int32_t accumulate(void* context, const rd_array* arrays, int64_t count, rd_error* error) {
  const float* x = arrays[0].data;
  float* total = arrays[1].data;
  for (int64_t i = 0; i < arrays[1].bytes / 4; ++i) total[i] += x[i];
  return RD_OK;
}
/* NOLINTEND(readability-identifier-naming,misc-unused-parameters) */

static void CustomOp(rd_scope scope, rd_tensor x, rd_tensor total) {
  rd_error error;
  rd_custom_register("accumulate", "ru", accumulate, NULL, &error);
  rd_custom_call(scope, "accumulate", (rd_tensor[]){x, total}, 2);
  Print(scope, total);
}

int main(void) {
  float elements[] = {-1, 2};
  const rd_array pair = {{RD_FLOAT32, 0, 1, {2}}, elements, sizeof elements};
  const rd_scope scope = rd_scope_create(0);
  const rd_tensor x = rd_tensor_from_array(scope, &pair);
  Compile();
  Load();
  LoadOnnx();
  Jit(scope, rd_jit_create(NULL, NULL), x);
  CustomOp(scope, x, rd_tensor_from_array(scope, &pair));
  return 0;
}
