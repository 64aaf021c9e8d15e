#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/buffer.h"
#include "runtime/cpu/mapped_code.h"
#include "runtime/cpu/thread_pool.h"
#include "runtime/executable.h"

namespace rondel {

// Steps with their arguments laid out for the thread pool. One thread uses it at a time. Running it
// again allocates nothing.
class Dispatch {
 public:
  struct Failure {
    absl::Status status;
    // The steps before this one have run.
    int step = -1;
  };

  // The steps and the code must outlive it.
  Dispatch(absl::Span<const Step> steps, const MappedCode& code);

  // Works out all that depends on the symbols.
  absl::Status Size(absl::Span<const Binding> symbols);
  Failure Run(absl::FunctionRef<void*(Location)> address_of);
  void DropScratch() { scratch_ = nullptr; }

 private:
  absl::Span<const Step> steps_;
  std::vector<Launch> launches_;
  std::vector<void*> pointers_;
  std::vector<int64_t> scalars_;
  BufferRef scratch_;
  int64_t scratch_per_thread_ = 0;
  bool any_parallel_ = false;
  int64_t kernels_ = 0;
  int64_t ops_ = 0;
  int64_t bytes_moved_ = 0;
};

}  // namespace rondel
