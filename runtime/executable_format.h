// An Executable as bytes. They carry no version and no checksum: whatever holds them adds both.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/executable.h"

namespace rondel {

std::string Serialize(const Executable& executable);

// A ValueError if the bytes are cut short or malformed. Well-formed ones hold native code and
// indices that nothing checks, so they need the same trust as a shared library.
absl::StatusOr<Executable> ParseExecutable(absl::string_view bytes);

}  // namespace rondel
