#include "runtime/program/program_bytes.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/strings/match.h"
#include "runtime/errors.h"

// Compiles the hash in, so that there is nothing to link.
#define XXH_INLINE_ALL
#include "xxhash.h"

namespace rondel {
namespace {

constexpr std::array<char, 8> kMagic = {'\x89', 'R', 'D', 'O', 'P', 'T', '1', '\n'};
constexpr int64_t kAnyLevel = -1;

struct Label {
  std::array<char, 8> magic = kMagic;
  int64_t device = 0;
  int64_t max_level = kAnyLevel;
  int64_t threads = 0;
  int64_t concurrency = 0;
  int64_t memory_limit = 0;
  int64_t fresh_seed = 0;
  // Of all that comes before it.
  uint64_t checksum = 0;
};

uint64_t ChecksumOf(const Label& label) { return XXH64(&label, offsetof(Label, checksum), 0); }

absl::StatusOr<LoadOptions> ReadLabel(absl::string_view bytes) {
  Label label;
  if (bytes.size() < sizeof(label)) return ValueError("the bytes are cut short");
  std::memcpy(&label, bytes.data(), sizeof(label));
  if (label.checksum != ChecksumOf(label)) {
    return ValueError("the bytes are damaged: the checksum of the options does not match");
  }
  if (label.device < 0 || label.device >= kDeviceCount) {
    return ValueError("the bytes name a device that only a newer release knows");
  }
  LoadOptions options = {
      .device = static_cast<Device>(label.device),
      .limits = {static_cast<int>(label.threads), label.concurrency, label.memory_limit},
      .fresh_seed = label.fresh_seed != 0};
  if (label.max_level != kAnyLevel) options.max_level = static_cast<CpuLevel>(label.max_level);
  return options;
}

}  // namespace

absl::StatusOr<Parcel> ParcelOfLoaded(const Program& program) {
  const Origin& origin = *program.definition().origin;
  Parcel parcel = {{.definition = program.definition(), .codes = origin.codes, .gpus = origin.gpus},
                   origin.options};
  RD_ASSIGN_OR_RETURN(parcel.saved.values, program.Values());
  parcel.options.fresh_seed = program.has_fresh_seed();
  return parcel;
}

absl::StatusOr<std::string> ToBytes(const Parcel& parcel) {
  const LoadOptions& options = parcel.options;
  Label label = {
      .device = static_cast<int64_t>(options.device),
      .max_level = options.max_level ? static_cast<int64_t>(*options.max_level) : kAnyLevel,
      .threads = options.limits.threads,
      .concurrency = options.limits.concurrency,
      .memory_limit = options.limits.bytes,
      .fresh_seed = options.fresh_seed ? 1 : 0};
  label.checksum = ChecksumOf(label);
  std::string bytes(reinterpret_cast<const char*>(&label), sizeof(label));
  RD_RETURN_IF_ERROR(AppendSavedImage(parcel.saved, bytes));
  return bytes;
}

absl::StatusOr<Parcel> FromBytes(absl::string_view bytes) {
  LoadOptions options;
  if (absl::StartsWith(bytes, {kMagic.data(), kMagic.size()})) {
    RD_ASSIGN_OR_RETURN(options, ReadLabel(bytes));
    bytes.remove_prefix(sizeof(Label));
  }
  RD_ASSIGN_OR_RETURN(SavedProgram saved, ReadSavedImage(bytes));
  return Parcel{std::move(saved), options};
}

}  // namespace rondel
