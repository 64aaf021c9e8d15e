#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/cpu/code_image.h"

namespace rondel::codegen {

// Lays an x86-64 ELF object with one function out flat, and resolves its relocations. An import,
// writable data or an absolute address is an InternalError.
absl::StatusOr<CodeImage> LinkImage(absl::string_view object);

}  // namespace rondel::codegen
