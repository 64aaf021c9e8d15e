#include "jit/cache/store.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace rondel::cache {
namespace {

constexpr int64_t kBlockBytes = 4096;
constexpr size_t kDigestBytes = std::tuple_size_v<Digest>;
constexpr char kSuffix[] = ".rondel-entry";
// Has a byte for each block written since the last scan. Appending is atomic, so it needs no lock.
constexpr char kTally[] = "rondel-tally";

int64_t BlocksOf(int64_t bytes) { return std::max<int64_t>(bytes - 1, 0) / kBlockBytes + 1; }

std::string BytesOf(const Digest& digest) { return {digest.begin(), digest.end()}; }

std::string FileNameOf(const Digest& key) { return absl::BytesToHexString(BytesOf(key)) + kSuffix; }

// Also true of what a writer left when it died. The folder may hold the user's own files too.
bool IsEntry(absl::string_view name) {
  return absl::StartsWith(absl::ClippedSubstr(name, 2 * kDigestBytes), kSuffix);
}

// It covers the key, so that an entry is no good under another's name.
std::string ChecksumOf(const Digest& key, absl::string_view value) {
  return BytesOf(DigestOf(BytesOf(key) + BytesOf(DigestOf(value))));
}

}  // namespace

std::optional<std::string> Store::Find(const Digest& key) const {
  const std::optional<std::string> entry = folder_.Read(FileNameOf(key), max_bytes_);
  if (!entry) return std::nullopt;
  const absl::string_view value = absl::ClippedSubstr(*entry, kDigestBytes);
  if (!absl::StartsWith(*entry, ChecksumOf(key, value))) return std::nullopt;
  return std::string(value);
}

void Store::Insert(const Digest& key, absl::string_view value) const {
  const std::string entry = absl::StrCat(ChecksumOf(key, value), value);
  const int64_t blocks = BlocksOf(std::ssize(entry));
  if (blocks * kBlockBytes > max_bytes_ - Headroom()) return;
  // Nothing is synced: after a power cut, the checksum catches what did not reach the disk.
  if (!folder_.Replace(FileNameOf(key), entry)) return;
  const std::optional<int64_t> tally = folder_.Grow(kTally, blocks);
  if (tally && *tally * kBlockBytes <= Headroom()) return;
  // First, so that an entry which the scan misses is in the next tally.
  folder_.Remove(kTally);
  RemoveLeastRecentlyUsed();
}

void Store::RemoveLeastRecentlyUsed() const {
  std::vector<PrivateFolder::File> files = folder_.List();
  std::ranges::sort(files, std::greater(), &PrivateFolder::File::last_used);
  int64_t bytes = 0;
  for (const PrivateFolder::File& file : files) {
    if (!IsEntry(file.name)) continue;
    bytes += BlocksOf(file.bytes) * kBlockBytes;
    if (bytes > max_bytes_ - Headroom()) folder_.Remove(file.name);
  }
}

}  // namespace rondel::cache
