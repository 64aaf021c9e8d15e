// LLVM 22 may give a merge-masked vpternlog the wrong truth table (llvm-project pull 209782). It
// forms one only where a select follows a merge of bits by constant masks, which is rare.
#pragma once

#include "absl/strings/string_view.h"

namespace rondel::codegen {

// Never misses one, but may take other bytes for one.
bool MayHaveMaskedTernlog(absl::string_view code);

}  // namespace rondel::codegen
