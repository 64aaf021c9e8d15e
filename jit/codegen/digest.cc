#include <string>

#include "jit/codegen/codegen.h"
#include "llvm/Support/BLAKE3.h"

namespace rondel {
namespace {

// Seven bits a byte, as most numbers in a kernel are small.
void AppendNumber(uint64_t number, std::string& bytes) {
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  bytes += static_cast<char>(number);
}

template <typename Numbers>
void AppendList(const Numbers& numbers, std::string& bytes) {
  AppendNumber(numbers.size(), bytes);
  for (uint64_t number : numbers) AppendNumber(number, bytes);
}

}  // namespace

Digest DigestOf(absl::string_view bytes) {
  llvm::BLAKE3 hasher;
  hasher.update(llvm::StringRef(bytes.data(), bytes.size()));
  return hasher.final();
}

Digest DigestOf(const loop::Kernel& kernel) {
  std::string bytes;
  AppendNumber(kernel.instructions.size(), bytes);
  for (const loop::Instruction& x : kernel.instructions) {
    // The binding stops compiling when a field is added, so none can be left out.
    const auto& [opcode, primitive, type, operands, immediate, list, blocks, read_only,
                 never_empty] = x;
    bytes += {static_cast<char>(opcode),     static_cast<char>(primitive),
              static_cast<char>(type.dtype), static_cast<char>(type.is_pointer),
              static_cast<char>(read_only),  static_cast<char>(never_empty)};
    AppendNumber(type.lanes, bytes);
    AppendNumber(immediate, bytes);
    AppendList(operands, bytes);
    AppendList(list, bytes);
    AppendList(blocks, bytes);
  }
  for (const loop::Block& block : kernel.blocks) AppendList(block, bytes);
  return DigestOf(bytes);
}

}  // namespace rondel
