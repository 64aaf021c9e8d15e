/* A user's kernel from C99: the example of docs/kernels.md, and a finding with its places. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rondel.h"
#include "rondel_ops.h"

#define EXPECT(condition) Expect(condition, #condition)

static void Expect(int holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "false: %s\n", condition);
  exit(1);
}

static void TheManualsExample(rd_scope s, rd_tensor x) {
  const int64_t four = 4;
  const rd_spec spec = {RD_FLOAT32, 0, 1, {10}};
  rd_kernel_begin(s, "add", NULL);
  rd_kernel_axis(s, 3, 0, /*is_parallel=*/1);
  const rd_tensor i = rd_program_id(s, 0);
  const rd_tensor in = rd_block_of(s, rd_kernel_input(s, "x", x, 0), &four, 1, &i, 1);
  const rd_tensor sum = rd_block_of(s, rd_kernel_output(s, "sum", &spec, 0), &four, 1, &i, 1);
  rd_assign(s, sum, rd_add(s, in, in));
  rd_kernel_end(s);
  const rd_tensor out = rd_result(s, 0);

  float values[10];
  EXPECT(rd_tensor_read(s, out, values, sizeof values) == RD_OK);
  for (int at = 0; at < 10; ++at) EXPECT(values[at] == 2.0F * (float)at);
}

static void AFindingHasThePlacesThatWereGiven(rd_scope s, rd_tensor x) {
  const rd_check_options check = {.size = sizeof check};
  const rd_spec spec = {RD_FLOAT32, 0, 1, {10}};
  rd_kernel_begin(s, "early", &check);
  const rd_tensor out = rd_kernel_output(s, "out", &spec, 0);
  const rd_tensor done = rd_kernel_semaphores(s, NULL, &(rd_spec){0});
  rd_kernel_locate(s, "my \"model\".c:1");
  rd_start_copy(s, rd_kernel_input(s, NULL, x, 0), out, done);
  rd_kernel_locate(s, "model.c:2");
  rd_assign(s, out, x);
  rd_wait_copy(s, done);
  rd_kernel_end(s);

  rd_error error;
  rd_finding found = {.size = sizeof found};
  EXPECT(rd_scope_take_error(s, &error) == RD_ERROR_KERNEL_CHECK);
  EXPECT(rd_finding_read(error.message, &found, NULL) == RD_OK);
  EXPECT(found.kind == RD_FINDING_RACE && found.access_count == 2);
  EXPECT(strcmp(found.first.place, "my \"model\".c:1") == 0);
  EXPECT(strcmp(found.second.place, "model.c:2") == 0);
  EXPECT(rd_finding_read("no finding", &found, NULL) == RD_ERROR_VALUE);
}

static void MistakesAreErrors(rd_scope s, rd_tensor x) {
  EXPECT(rd_kernel_input(s, "x", x, 0) == 0 && rd_scope_take_error(s, NULL) == RD_ERROR_JIT);
  EXPECT(rd_kernel_end(s) == RD_ERROR_JIT && rd_scope_take_error(s, NULL) == RD_ERROR_JIT);
  const rd_check_options check = {.size = sizeof check, .copies = 2};
  EXPECT(rd_kernel_begin(s, NULL, &check) == RD_ERROR_VALUE);
  rd_scope_take_error(s, NULL);

  rd_kernel_begin(s, NULL, NULL);
  EXPECT(rd_kernel_scratch(s, NULL, NULL) == 0);
  EXPECT(rd_kernel_end(s) == RD_ERROR_VALUE && rd_scope_take_error(s, NULL) == RD_ERROR_VALUE);
}

int main(void) {
  float ramp[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  const rd_array host = {{RD_FLOAT32, 0, 1, {10}}, ramp, sizeof ramp};
  const rd_scope s = rd_scope_create(0);
  const rd_tensor x = rd_tensor_from_array(s, &host);
  MistakesAreErrors(s, x);
  AFindingHasThePlacesThatWereGiven(s, x);
  TheManualsExample(s, x);
  rd_release(s);
  return 0;
}
