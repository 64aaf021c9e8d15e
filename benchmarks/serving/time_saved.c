/* Times a saved program from C, in the runtime-only library. timers.py has the protocol. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "rondel.h"

enum { kForm = 1, kModel, kThreads, kFirstInput, kMaxArrays = 256 };

static rd_error error;
static rd_program program;
static rd_array inputs[kMaxArrays], outputs[kMaxArrays];
static int64_t input_count, output_count;

static void Require(int holds, const char* message) {
  if (holds) return;
  fprintf(stderr, "%s\n", message);
  exit(EXIT_FAILURE);
}

static double Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void Allocate(rd_array* array) {
  array->data = malloc(array->bytes + 1);
  Require(array->data != NULL, "out of memory");
}

static FILE* Open(const char* role, int64_t index, const char* mode) {
  char name[32];
  snprintf(name, sizeof(name), "%s%d", role, (int)index);
  FILE* file = fopen(name, mode);
  Require(file != NULL, name);
  return file;
}

static void ReadInput(int64_t index, char* description) {
  rd_array* array = &inputs[index];
  rd_spec* spec = &array->spec;
  const char* dtype = strtok(description, ",");
  while (rd_dtype_name(spec->dtype) && strcmp(rd_dtype_name(spec->dtype), dtype) != 0) {
    ++spec->dtype;
  }
  array->bytes = rd_dtype_size(spec->dtype);
  for (const char* size; spec->rank < RD_MAX_RANK && (size = strtok(NULL, ","));) {
    array->bytes *= spec->shape[spec->rank++] = strtoll(size, NULL, 10);
  }
  Allocate(array);
  FILE* file = Open("input", index, "rb");
  Require(fread(array->data, 1, array->bytes, file) == array->bytes, "an input is too short");
  fclose(file);
}

static void WriteOutputs(void) {
  for (int64_t i = 0; i < output_count; ++i) {
    FILE* file = Open("output", i, "wb");
    const size_t written = fwrite(outputs[i].data, 1, outputs[i].bytes, file);
    Require(written == outputs[i].bytes && fclose(file) == 0, "cannot write an output");
  }
}

static void Load(const char* path) {
  program = rd_program_load(path, NULL, &error);
  Require(program != 0, error.message);
  const rd_scope scope = rd_scope_create(0);
  rd_program_count(scope, program, RD_PROGRAM_OUTPUTS, &output_count);
  rd_release(scope);
  Require(output_count <= kMaxArrays, "too many outputs");
  Require(!rd_program_size_outputs(program, inputs, input_count, outputs, output_count, &error),
          error.message);
  for (int64_t i = 0; i < output_count; ++i) Allocate(&outputs[i]);
}

static void Call(int64_t times) {
  for (int64_t i = 0; i < times; ++i) {
    Require(!rd_program_run(program, inputs, input_count, outputs, output_count, &error),
            error.message);
  }
}

int main(int argc, char** argv) {
  input_count = argc - kFirstInput;
  Require(input_count >= 0 && input_count <= kMaxArrays && strcmp(argv[kForm], "run") == 0,
          "usage: time_saved run MODEL THREADS INPUT...");
  for (int64_t i = 0; i < input_count; ++i) ReadInput(i, argv[kFirstInput + i]);
  Require(!rd_set_threads(strtoll(argv[kThreads], NULL, 10), &error), error.message);

  double begin = Now();
  Load(argv[kModel]);
  Call(1);
  printf("%.9g\n", Now() - begin);
  for (char line[32]; fflush(stdout) == 0 && fgets(line, sizeof(line), stdin);) {
    begin = Now();
    Call(strtoll(line, NULL, 10));
    printf("%.9g nan\n", Now() - begin);
  }
  WriteOutputs();
  rd_release(program);
  return EXIT_SUCCESS;
}
