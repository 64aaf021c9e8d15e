// What generate_cc.py makes of the op table, besides the declarations in ops.h.
#pragma once

#include "absl/types/span.h"
#include "jit/ops/arguments.h"

namespace rondel::ops {

struct Entry {
  const char* name;
  // Decodes the arguments and calls the op.
  Results (*call)(Context&, Decoder&);
};

// In order of number.
absl::Span<const Entry> Entries();

// Gives the results of every op one form.
Results Collect(const absl::Status& status);
Results Collect(Result result);
inline Results Collect(Results results) { return results; }

}  // namespace rondel::ops
