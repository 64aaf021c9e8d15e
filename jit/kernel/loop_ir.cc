#include "jit/kernel/loop_ir.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace rondel::loop {
namespace {

constexpr std::array kOpcodeNames = {
    "buffer",     "scalar",         "tile_begin", "tile_end", "scratch",
    "thread",     "constant",       "table",      "ramp",     "apply",
    "convert",    "bitcast",        "splat",      "shuffle",  "any",
    "offset",     "load",           "gather",     "exchange", "load_matrices",
    "matrix_fma", "declare",        "get",        "for",      "store",
    "scatter",    "store_uncached", "prefetch",   "barrier",  "set",
    "loop",       "exit_unless",    "if",         "fail"};
static_assert(kOpcodeNames.size() == static_cast<int>(Opcode::kFail) + 1);

constexpr std::array kPrimitiveNames = {
    "add",       "sub",  "mul",        "div",   "rem",        "fma",         "neg",
    "abs",       "sqrt", "floor",      "ceil",  "trunc",      "round_even",  "min",
    "max",       "and",  "or",         "xor",   "shift_left", "shift_right", "equal",
    "not_equal", "less", "less_equal", "select"};
static_assert(kPrimitiveNames.size() == static_cast<int>(Primitive::kSelect) + 1);

std::string TypeText(const Type& type) {
  if (type.is_pointer) return "pointer";
  return type.lanes == 1 ? NameOf(type.dtype) : absl::StrCat(NameOf(type.dtype), "x", type.lanes);
}

std::string ConstantText(DType dtype, uint64_t bits) {
  if (IsFloat(dtype)) {
    return absl::StrFormat("%.*g", dtype == DType::kFloat64 ? 17 : 9, DecodeFloat(dtype, bits));
  }
  return IsSigned(dtype) ? absl::StrCat(DecodeInteger(dtype, bits)) : absl::StrCat(bits);
}

std::string AttributeText(const Instruction& x) {
  switch (x.opcode) {
    case Opcode::kBuffer:
      return absl::StrCat(" ", x.immediate, x.read_only ? " read_only" : "");
    case Opcode::kScalar:
      return absl::StrCat(" ", x.immediate);
    case Opcode::kConstant:
      return absl::StrCat(" ", ConstantText(x.type.dtype, x.immediate));
    case Opcode::kTable:
      return absl::StrCat(" [", absl::StrJoin(x.list, " "), "] size ", x.immediate);
    case Opcode::kShuffle:
      return absl::StrCat(" [", absl::StrJoin(x.list, " "), "]");
    case Opcode::kOffset:
      return absl::StrCat(" size ", x.immediate);
    case Opcode::kFor:
      return absl::StrCat(" step ", x.immediate, x.never_empty ? " never_empty" : "");
    case Opcode::kLoad:
    case Opcode::kStore:
      return x.immediate != 0 ? " aligned" : "";
    case Opcode::kLoadMatrices:
      return x.immediate != 0 ? " transposed" : "";
    case Opcode::kPrefetch:
      return absl::StrCat(" level ", x.immediate);
    case Opcode::kFail:
      return absl::StrCat(" check ", x.immediate);
    default:
      return "";
  }
}

void AppendBlock(const Kernel& kernel, int block, int depth, std::string& text) {
  const std::string indent(2 * depth, ' ');
  for (int id : kernel.blocks[block]) {
    const Instruction& instruction = kernel.instructions[id];
    absl::StrAppend(&text, indent, ToString(instruction, id));
    for (int i = 0; i < instruction.blocks.size(); ++i) {
      if (i > 0 && kernel.blocks[instruction.blocks[i]].empty()) continue;
      text += i == 0 ? " {\n" : " else {\n";
      AppendBlock(kernel, instruction.blocks[i], depth + 1, text);
      absl::StrAppend(&text, indent, "}");
    }
    text += '\n';
  }
}

}  // namespace

int MaskOf(const Instruction& access) {
  const int position = access.opcode == Opcode::kLoad      ? 1
                       : access.opcode == Opcode::kScatter ? 3
                                                           : 2;
  return position < access.operands.size() ? access.operands[position] : -1;
}

std::string ToString(const Instruction& instruction, int id) {
  std::string text;
  if (HasValue(instruction.opcode)) {
    absl::StrAppend(&text, "%", id, ": ", TypeText(instruction.type), " = ");
  }
  text += instruction.opcode == Opcode::kApply
              ? kPrimitiveNames[static_cast<int>(instruction.primitive)]
              : kOpcodeNames[static_cast<int>(instruction.opcode)];
  for (int operand : instruction.operands) absl::StrAppend(&text, " %", operand);
  return text + AttributeText(instruction);
}

std::string ToString(const Kernel& kernel) {
  std::string text;
  if (kernel.is_for_gpu()) {
    text = absl::StrCat(kernel.gpu.kind, ": ", kernel.gpu.threads, " threads, ",
                        kernel.gpu.shared_bytes, " shared bytes\n");
  }
  if (!kernel.blocks.empty()) AppendBlock(kernel, 0, 0, text);
  return text;
}

}  // namespace rondel::loop
