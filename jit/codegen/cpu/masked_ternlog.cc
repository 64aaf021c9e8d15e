#include "jit/codegen/cpu/masked_ternlog.h"

namespace rondel::codegen {

bool MayHaveMaskedTernlog(absl::string_view code) {
  // The EVEX prefix is 0x62 and three bytes, and the opcode follows.
  for (size_t i = 0; i + 4 < code.size(); ++i) {
    if (code[i] != 0x62 || code[i + 4] != 0x25) continue;
    const bool is_in_map_0f3a = (code[i + 1] & 0x07) == 3;
    const bool has_mask = (code[i + 3] & 0x07) != 0;
    const bool zeroes = (code[i + 3] & 0x80) != 0;
    if (is_in_map_0f3a && has_mask && !zeroes) return true;
  }
  return false;
}

}  // namespace rondel::codegen
