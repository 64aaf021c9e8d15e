// What the calling thread holds that others may wait for. A signal handler or a custom op runs in
// the middle of a call, and would wait for ever for what that call holds.
#pragma once

#include "absl/status/status.h"

namespace rondel {

// `covers` says whether the holder has a thing, until the claim is dropped.
void NoteClaim(const void* holder, bool (*covers)(const void* holder, const void* thing));
// Does nothing if this thread has no such claim.
void DropClaim(const void* holder);

// An error if this thread holds the thing itself.
absl::Status CheckMayAwait(const void* thing);

}  // namespace rondel
