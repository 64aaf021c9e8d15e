// Prints what this machine can do at best, as a JSON object: the float32 operations a second of
// fused multiply-adds for each vector width that it has, and the bytes a second that it reads.
// Usage: limits THREADS

#include <immintrin.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum {
  kMostThreads = 256,
  kTrials = 8,
  // Enough independent sums to hide the latency of two FMA units, and few enough for 16 registers.
  kSums = 12,
  kFmaSteps = 1 << 22,
  kLineBytes = 64,
  kHugePageBytes = 1 << 21,
};
// Far more than any cache holds.
static const size_t kMemoryBytes = (size_t)1 << 29;

typedef struct {
  const char* memory;
  size_t bytes;
  size_t streams;
  volatile float sink;  // Keeps the work from being optimised away.
} Task;

#define DEFINE_FMA_LOOP(name, features, Vector, splat, fma)                           \
  __attribute__((target(features))) static void* name(void* argument) {               \
    Task* task = argument;                                                            \
    const Vector factor = splat(task->sink);                                          \
    Vector sums[kSums];                                                               \
    for (int i = 0; i < kSums; ++i) sums[i] = splat((float)i);                        \
    for (int step = 0; step < kFmaSteps; ++step) {                                    \
      _Pragma("GCC unroll 12") for (int i = 0; i < kSums; ++i) {                      \
        sums[i] = fma(sums[i], factor, factor);                                       \
      }                                                                               \
    }                                                                                 \
    _Pragma("GCC unroll 12") for (int i = 0; i < kSums; ++i) task->sink = sums[i][0]; \
    return NULL;                                                                      \
  }

DEFINE_FMA_LOOP(FmaAvx512, "avx512f", __m512, _mm512_set1_ps, _mm512_fmadd_ps)
DEFINE_FMA_LOOP(FmaAvx2, "avx2,fma", __m256, _mm256_set1_ps, _mm256_fmadd_ps)

// Reads the memory as several sequences at once, which keeps more of the prefetchers busy.
__attribute__((target("avx2"))) static void* Read(void* argument) {
  Task* task = argument;
  const size_t length = task->bytes / task->streams / kLineBytes * kLineBytes;
  __m256 bits = _mm256_setzero_ps();
  for (size_t offset = 0; offset < length; offset += kLineBytes) {
    for (size_t stream = 0; stream < task->streams; ++stream) {
      const __m256* line = (const __m256*)(task->memory + stream * length + offset);
      bits = _mm256_or_ps(bits, _mm256_or_ps(line[0], line[1]));
    }
  }
  task->sink = bits[0];
  return NULL;
}

static double Now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void Require(int holds, const char* complaint) {
  if (holds) return;
  fprintf(stderr, "limits: %s\n", complaint);
  exit(1);
}

// The least time in which the threads all run `work`, each on its share of the memory.
static double BestSeconds(void* (*work)(void*), int threads, const char* memory, size_t streams) {
  const size_t share = kMemoryBytes / threads / kLineBytes * kLineBytes;
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    pthread_t ids[kMostThreads];
    Task tasks[kMostThreads];
    const double begin = Now();
    for (int i = 0; i < threads; ++i) {
      tasks[i] = (Task){memory + i * share, share, streams, 0.5F};
      Require(pthread_create(&ids[i], NULL, work, &tasks[i]) == 0, "cannot start a thread");
    }
    for (int i = 0; i < threads; ++i) pthread_join(ids[i], NULL);
    const double seconds = Now() - begin;
    if (trial == 0 || seconds < best) best = seconds;
  }
  return best;
}

int main(int argc, char** argv) {
  const int threads = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
  Require(threads >= 1 && threads <= kMostThreads, "expected a number of threads, 1 to 256");
  char* memory = aligned_alloc(kHugePageBytes, kMemoryBytes);
  Require(memory != NULL, "out of memory");
  madvise(memory, kMemoryBytes, MADV_HUGEPAGE);
  memset(memory, 1, kMemoryBytes);

  const double per_lane = 2.0 * kSums * kFmaSteps * threads;
  printf("{\"flops\": {");
  if (__builtin_cpu_supports("avx512f")) {
    printf("\"AVX-512\": %.4g, ", 16 * per_lane / BestSeconds(FmaAvx512, threads, memory, 1));
  }
  printf("\"AVX2\": %.4g}, ", 8 * per_lane / BestSeconds(FmaAvx2, threads, memory, 1));

  double bandwidth = 0;
  for (size_t streams = 1; streams <= 8; streams *= 2) {
    const double rate = (double)kMemoryBytes / BestSeconds(Read, threads, memory, streams);
    if (rate > bandwidth) bandwidth = rate;
  }
  printf("\"bandwidth\": %.4g}\n", bandwidth);
  free(memory);
  return 0;
}
