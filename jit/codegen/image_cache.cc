#include "jit/codegen/image_cache.h"

namespace rondel::codegen {
namespace {

int64_t CostOf(const CodeImage& image) {
  constexpr int64_t kBookkeepingBytes = 256;
  return static_cast<int64_t>(image.bytes.size()) + kBookkeepingBytes;
}

}  // namespace

std::shared_ptr<const CodeImage> ImageCache::Find(const Key& key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->second;
}

void ImageCache::Insert(const Key& key, std::shared_ptr<const CodeImage> image) {
  // Allocate first, so that running out of memory changes nothing.
  Entries fresh;
  fresh.emplace_back(key, std::move(image));
  if (!index_.try_emplace(key, fresh.begin()).second) return;
  free_bytes_ -= CostOf(*fresh.front().second);
  entries_.splice(entries_.begin(), fresh);
  while (free_bytes_ < 0) {
    free_bytes_ += CostOf(*entries_.back().second);
    index_.erase(entries_.back().first);
    entries_.pop_back();
  }
}

}  // namespace rondel::codegen
