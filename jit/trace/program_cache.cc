#include "jit/trace/program_cache.h"

#include <algorithm>

#include "runtime/errors.h"

namespace rondel {

absl::StatusOr<std::shared_ptr<const Prepared>> CachedProgram::Prepare(
    absl::Span<const BufferRef> weights) {
  // Enough for several objects of one class to take turns.
  constexpr size_t kMaxVersions = 8;
  const std::lock_guard lock(mutex_);
  auto found = std::ranges::find_if(latest_first_, [&](const Entry& entry) {
    return std::ranges::equal(entry.weights, weights, {}, &Weight::version, &Buffer::version);
  });
  if (found == latest_first_.end()) {
    std::erase_if(latest_first_, [&](const Entry& entry) {
      for (size_t i = 0; i < weights.size(); ++i) {
        const Weight& old = entry.weights[i];
        const bool is_same_memory =
            !old.buffer.owner_before(weights[i]) && !weights[i].owner_before(old.buffer);
        if (old.buffer.expired() || (is_same_memory && old.version != weights[i]->version()))
          return true;
      }
      return false;
    });
    if (latest_first_.size() == kMaxVersions) latest_first_.pop_back();
    Entry entry;
    RD_ASSIGN_OR_RETURN(entry.prepared, runner_->Prepare(weights));
    for (const BufferRef& weight : weights) entry.weights.push_back({weight, weight->version()});
    found = latest_first_.insert(latest_first_.end(), std::move(entry));
  }
  std::rotate(latest_first_.begin(), found, found + 1);
  return latest_first_.front().prepared;
}

std::optional<std::vector<BufferRef>> CachedProgram::LatestWeights() {
  const std::lock_guard lock(mutex_);
  if (latest_first_.empty()) return std::nullopt;
  std::vector<BufferRef> weights;
  for (const Weight& weight : latest_first_.front().weights) {
    const BufferRef& buffer = weights.emplace_back(weight.buffer.lock());
    if (buffer == nullptr || buffer->version() != weight.version) return std::nullopt;
  }
  return weights;
}

std::shared_ptr<CachedProgram> ProgramCache::Find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
  return found->second->second;
}

int ProgramCache::Insert(std::string key, std::shared_ptr<CachedProgram> program) {
  const std::lock_guard lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) {
    found->second->second = std::move(program);
    return 0;
  }
  int dropped = 0;
  key_bytes_ += key.size();
  newest_first_.emplace_front(std::move(key), std::move(program));
  by_key_.emplace(newest_first_.front().first, newest_first_.begin());
  while (std::ssize(newest_first_) > capacity_ ||
         (key_bytes_ > kMaxKeyBytes && newest_first_.size() > 1)) {
    key_bytes_ -= newest_first_.back().first.size();
    by_key_.erase(newest_first_.back().first);
    newest_first_.pop_back();
    ++dropped;
  }
  return dropped;
}

}  // namespace rondel
