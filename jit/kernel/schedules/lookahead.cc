#include "jit/kernel/schedules/lookahead.h"

namespace rondel::kernel {
namespace {

constexpr int64_t kCacheLine = 64;

}  // namespace

void Lookahead::Fetch(Reg step, int count) const {
  loop::Builder& builder = *step.builder;
  const auto after = [&](Reg pointer, Reg bytes) {
    return builder.Offset(pointer, DType::kUInt8, bytes);
  };
  // These are for each sequence.
  const int64_t bytes = step_bytes / sequences;
  const int64_t lines = CeilDiv(bytes * count, 2 * kCacheLine).constant();
  const Reg pace =
      Min((builder.Index(bytes - 1) + passes) / passes, builder.Index(lines * kCacheLine / count));
  const Reg place = after(after(next, pass * pace * builder.Index(steps)), step * pace);
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t i = 0; i < sequences; ++i)
      builder.Prefetch(after(place, builder.Index(i * steps * bytes + line * kCacheLine)), 1);
  }
}

void FetchPartOfRow(Writer& writer, const Formulas& formulas, const Loop& row, const Loop& column,
                    int64_t count) {
  if (formulas.has_lookups() || row.variable.is_constant() || column.variable.is_constant()) return;
  loop::Builder& builder = writer.builder();
  for (const Formula& access : formulas.all()) {
    const bool is_in_register =
        access.kind == Formula::Kind::kLoad && writer.Computes(*access.root);
    if (!access.is_access() || is_in_register || !access.dim.Mentions(*row.variable.AsSymbol()) ||
        StrideOf(access.dim, *column.variable.AsSymbol()) != Dim(1)) {
      continue;
    }
    const Reg first =
        builder.Offset(writer.MemoryOf(*access.root), access.dtype, writer.ValueOf(access.dim));
    for (int64_t byte = 0; byte < count * SizeOf(access.dtype); byte += kCacheLine)
      builder.Prefetch(builder.Offset(first, DType::kUInt8, builder.Index(byte)), 2);
  }
}

}  // namespace rondel::kernel
