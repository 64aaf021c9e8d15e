// A program as bytes in memory: its load options, and then the image of a saved file.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "runtime/program/load.h"

namespace rondel {

// All that it takes to make a program again.
struct Parcel {
  SavedProgram saved;
  LoadOptions options;
};

// With the current values, and all the code of the file. The program must have an origin.
absl::StatusOr<Parcel> ParcelOfLoaded(const Program& program);

absl::StatusOr<std::string> ToBytes(const Parcel& parcel);

// Copies what it keeps. It takes the bytes of a saved file too, whose options are the defaults.
absl::StatusOr<Parcel> FromBytes(absl::string_view bytes);

}  // namespace rondel
