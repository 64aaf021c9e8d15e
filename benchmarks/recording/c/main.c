/* Measures what each op of a jitted body costs in C. See docs/benchmarks.md. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "c_api/rondel.h"

enum { kShortChain = 83, kLongChain = 830, kRounds = 41, kCallsPerRound = 200 };

static double Now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return ((double)now.tv_sec * 1e9) + (double)now.tv_nsec;
}

static rd_tensor Scalar(rd_scope scope, float value) {
  const rd_array array = {.spec = {.dtype = RD_FLOAT32}, .data = &value, .bytes = sizeof value};
  return rd_tensor_from_array(scope, &array);
}

/* Returns the mean nanoseconds of a call, or a negative number if the last one's sum is wrong. */
static double TimeCalls(rd_jit jit, int ops) {
  const rd_scope scope = rd_scope_create(0);
  const rd_tensor in[] = {Scalar(scope, 0), Scalar(scope, 1)};
  const int64_t add = rd_op_find("add");
  rd_tensor sum = 0;
  const double start = Now();
  for (int call = 0; call < kCallsPerRound; ++call) {
    rd_jit_begin(scope, jit, in, 2);
    sum = in[0];
    for (int i = 0; i < ops; ++i) {
      const rd_value words[] = {{RD_VALUE_TENSOR, {sum}}, {RD_VALUE_TENSOR, {in[1]}}};
      sum = rd_apply(scope, add, words, 2);
    }
    rd_jit_end(scope, &sum, 1);
  }
  const double elapsed = Now() - start;
  float result = 0;
  rd_tensor_read(scope, sum, &result, sizeof result);
  rd_release(scope);
  return result == (float)ops ? elapsed / kCallsPerRound : -1;
}

static int Compare(const void* a, const void* b) {
  const double difference = *(const double*)a - *(const double*)b;
  return (difference > 0) - (difference < 0);
}

static double Median(double values[kRounds]) {
  qsort(values, kRounds, sizeof(double), Compare);
  return values[kRounds / 2];
}

int main(void) {
  const rd_jit shorter = rd_jit_create(NULL, NULL);
  const rd_jit longer = rd_jit_create(NULL, NULL);
  double short_times[kRounds];
  double long_times[kRounds];
  double slopes[kRounds];
  /* The second pass overwrites the first, which warms up. */
  for (int turn = 0; turn < 2 * kRounds; ++turn) {
    const int round = turn % kRounds;
    short_times[round] = TimeCalls(shorter, kShortChain);
    long_times[round] = TimeCalls(longer, kLongChain);
    if (short_times[round] < 0 || long_times[round] < 0) {
      puts("C: a chain gave the wrong sum");
      return EXIT_FAILURE;
    }
    slopes[round] = (long_times[round] - short_times[round]) / (kLongChain - kShortChain);
  }
  printf("C: %.0f ns an op; a call takes %.1f us with %d ops and %.1f us with %d\n", Median(slopes),
         Median(short_times) / 1e3, kShortChain, Median(long_times) / 1e3, kLongChain);
  rd_release(shorter);
  rd_release(longer);
  return EXIT_SUCCESS;
}
