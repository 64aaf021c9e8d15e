/* Embeds one sentence with a saved encoder, in the library that has no compiler.
 *
 *   embed minilm.rondel 101 7592 2088 102
 *
 * The numbers are token ids. It prints the embedding, with enough digits to tell floats apart. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rondel.h"

enum { kMaxTokens = 512 };

static int Fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  return EXIT_FAILURE;
}

static int Embed(rd_program program, int64_t* ids, int64_t count) {
  unsigned char mask[kMaxTokens];
  memset(mask, 1, sizeof(mask));
  const rd_array inputs[] = {
      {{.dtype = RD_INT64, .rank = 2, .shape = {1, count}}, ids, count * (int64_t)sizeof(*ids)},
      {{.dtype = RD_BOOL, .rank = 2, .shape = {1, count}}, mask, count},
  };
  rd_array output = {0};
  rd_error error;
  if (rd_program_size_outputs(program, inputs, 2, &output, 1, &error)) return Fail(error.message);
  float* embedding = output.data = malloc(output.bytes);
  if (embedding == NULL) return Fail("out of memory");
  const rd_code code = rd_program_run(program, inputs, 2, &output, 1, &error);
  for (int64_t i = 0; code == RD_OK && i < output.spec.shape[1]; ++i)
    printf("%.9g\n", embedding[i]);
  free(embedding);
  return code == RD_OK ? EXIT_SUCCESS : Fail(error.message);
}

int main(int argc, char** argv) {
  const int count = argc - 2;
  if (count < 1 || count > kMaxTokens) return Fail("usage: embed FILE ID...");
  int64_t ids[kMaxTokens];
  for (int i = 0; i < count; ++i) {
    char* end;
    ids[i] = strtoll(argv[i + 2], &end, 10);
    if (end == argv[i + 2] || *end != '\0') return Fail("a token's id must be a whole number");
  }

  rd_error error;
  const rd_program program = rd_program_load(argv[1], NULL, &error);
  if (program == 0) return Fail(error.message);
  const int status = Embed(program, ids, count);
  rd_release(program);
  return status;
}
