#include "jit/trace/program_cache.h"

#include <algorithm>

#include "runtime/errors.h"

namespace rondel {

absl::StatusOr<std::shared_ptr<const Prepared>> CachedProgram::Prepare(
    absl::Span<const BufferRef> weights) {
  // Enough for several objects of one class to take turns.
  constexpr size_t kMaxVersions = 8;
  const std::lock_guard lock(mutex_);
  // Holding the weights keeps them from being written in place, so the same buffer is the same
  // data.
  auto found = std::ranges::find_if(latest_first_, [&](const auto& prepared) {
    return absl::MakeConstSpan(prepared->weights) == weights;
  });
  if (found == latest_first_.end()) {
    std::erase_if(latest_first_, [](const auto& prepared) {
      return std::ranges::any_of(prepared->weights,
                                 [](const BufferRef& weight) { return weight.use_count() == 1; });
    });
    if (latest_first_.size() == kMaxVersions) latest_first_.pop_back();
    RD_ASSIGN_OR_RETURN(auto prepared, runner_->Prepare({weights.begin(), weights.end()}));
    found = latest_first_.insert(latest_first_.end(), std::move(prepared));
  }
  std::rotate(latest_first_.begin(), found, found + 1);
  return latest_first_.front();
}

std::shared_ptr<const Prepared> CachedProgram::Latest() {
  const std::lock_guard lock(mutex_);
  return latest_first_.empty() ? nullptr : latest_first_.front();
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
