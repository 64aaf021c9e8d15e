// The bytes are a saved program. They get a true checksum, so that the reader goes on to parse and
// validate them. The native code that they hold is never run, which is why this is below the C API.
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>

#include "runtime/program/load.h"
#include "runtime/program/program_bytes.h"
#include "testsuite/fuzz/fuzzer.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace rondel::fuzz {
namespace {

// The offsets are those of docs/format.md.
std::string Sealed(std::string file) {
  if (file.size() < 32) return file;
  uint64_t version = 0;
  const uint64_t size = file.size();
  std::memcpy(&version, &file[8], 8);
  std::memcpy(&file[24], &size, 8);
  const uint64_t checksum = XXH64(&file[24], size - 24, version);
  std::memcpy(&file[16], &checksum, 8);
  return file;
}

bool Passed(const absl::Status& status) {
  Require(!absl::IsInternal(status), "an internal error", status.ToString());
  return status.ok();
}

}  // namespace

void Fuzz(std::string_view bytes) {
  absl::StatusOr<Parcel> parcel = FromBytes(Sealed(std::string(bytes)));
  if (!Passed(parcel.status())) return;
  const absl::StatusOr<std::string> again = ToBytes(*parcel);
  Require(again.ok() && FromBytes(*again).ok(), "what was read cannot be written and read again");

  absl::StatusOr<Unpacked> unpacked = Unpack(std::move(parcel->saved), {});
  if (!Passed(unpacked.status()) || !Passed(unpacked->runner.status())) return;
  const Program program(
      std::move(unpacked->definition), *std::move(unpacked->runner),
      MakePrivateCaptured(std::move(unpacked->state), std::move(unpacked->weights)), {});
  Passed(program.MemoryFor({}).status());
}

}  // namespace rondel::fuzz
