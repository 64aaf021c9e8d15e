#include "jit/kernel/schedules/lookahead.h"

namespace rondel::kernel {
namespace {

constexpr int64_t kCacheLine = 64;
// One sequence of addresses may get only three quarters of a core's bandwidth.
constexpr int64_t kStreams = 4;

}  // namespace

void Lookahead::Fetch(Reg step, int count) const {
  loop::Builder& builder = *step.builder;
  const auto after = [&](Reg pointer, Reg bytes) {
    return builder.Offset(pointer, DType::kUInt8, bytes);
  };
  // These are for each stream.
  const int64_t bytes = step_bytes / kStreams;
  const int64_t lines = CeilDiv(bytes * count, 2 * kCacheLine).constant();
  const Reg pace =
      Min((builder.Index(bytes - 1) + passes) / passes, builder.Index(lines * kCacheLine / count));
  const Reg place = after(after(next, pass * pace * builder.Index(steps)), step * pace);
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t stream = 0; stream < kStreams; ++stream)
      builder.Prefetch(after(place, builder.Index(stream * steps * bytes + line * kCacheLine)), 1);
  }
}

}  // namespace rondel::kernel
