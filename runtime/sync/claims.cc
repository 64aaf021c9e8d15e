#include "runtime/sync/claims.h"

#include <array>

#include "runtime/errors.h"

namespace rondel {
namespace {

struct Claim {
  const void* holder = nullptr;
  bool (*covers)(const void* holder, const void* thing) = nullptr;
};

// A call has two or three. Any beyond these go unnoted.
struct Claims {
  std::array<Claim, 16> items = {};
  size_t count = 0;
};

constinit thread_local Claims this_threads;

}  // namespace

void NoteClaim(const void* holder, bool (*covers)(const void* holder, const void* thing)) {
  Claims& claims = this_threads;
  if (claims.count < claims.items.size()) claims.items[claims.count++] = {holder, covers};
}

void DropClaim(const void* holder) {
  Claims& claims = this_threads;
  for (size_t i = claims.count; i-- > 0;) {
    if (claims.items[i].holder != holder) continue;
    claims.items[i] = claims.items[--claims.count];
    return;
  }
}

absl::Status CheckMayAwait(const void* thing) {
  const Claims& claims = this_threads;
  for (size_t i = 0; i < claims.count; ++i) {
    if (!claims.items[i].covers(claims.items[i].holder, thing)) continue;
    return ValueError(
        "a signal handler or a custom op cannot use what the call that it interrupted is holding: "
        "it would wait for its own thread");
  }
  return absl::OkStatus();
}

}  // namespace rondel
