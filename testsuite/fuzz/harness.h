// What the fuzzers of the C API share.
#pragma once

#include <cstdint>

#include "rondel.h"

namespace rondel::fuzz {

// Of a tensor that is computed. A larger one would only take time.
inline constexpr int64_t kMaxElements = 4096;

// Any error may happen, except one that blames Rondel or says nothing.
void RequireFair(const rd_error& error);
// Clears the scope's error, and says whether there was none.
bool Succeeded(rd_scope scope);

// A symbolic size counts as `symbol`. Beyond kMaxElements, the count is not exact.
int64_t CountElements(const rd_spec& spec, int64_t symbol);

// A scope whose work has a deadline. All that is made while it lives must be released.
class Trial {
 public:
  Trial();
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial();

  rd_scope scope() const { return scope_; }
  // A canceller with a little time left.
  rd_canceller Deadline() const;

  // Describes a program, calls it beside pages that fault if it is small, and releases it.
  void Exercise(rd_program program) const;

 private:
  void Call(rd_program program, int64_t symbol) const;

  const int64_t handles_ = rd_counter_value(RD_COUNTER_HANDLES_LIVE);
  const int64_t bytes_ = rd_counter_value(RD_COUNTER_BYTES_LIVE);
  const rd_scope scope_ = rd_scope_create(0);
  const rd_canceller canceller_ = rd_canceller_create(nullptr, nullptr, nullptr);
};

}  // namespace rondel::fuzz
