#include "jit/trace/program_cache.h"

#include "runtime/errors.h"

namespace rondel {

absl::StatusOr<std::shared_ptr<const Prepared>> CachedProgram::Prepare(
    std::vector<BufferRef> weights) {
  const std::lock_guard lock(mutex_);
  // Holding the weights keeps them from being written in place, so the same buffer is the same
  // data.
  if (prepared_ == nullptr || prepared_->weights != weights) {
    RD_ASSIGN_OR_RETURN(prepared_, runner_->Prepare(std::move(weights)));
  }
  return prepared_;
}

std::shared_ptr<CachedProgram> ProgramCache::Find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
  return found->second->second;
}

void ProgramCache::Insert(std::string key, std::shared_ptr<CachedProgram> program) {
  const std::lock_guard lock(mutex_);
  if (by_key_.contains(key)) return;
  key_bytes_ += key.size();
  newest_first_.emplace_front(std::move(key), std::move(program));
  by_key_.emplace(newest_first_.front().first, newest_first_.begin());
  while (std::ssize(newest_first_) > capacity_ ||
         (key_bytes_ > kMaxKeyBytes && newest_first_.size() > 1)) {
    key_bytes_ -= newest_first_.back().first.size();
    by_key_.erase(newest_first_.back().first);
    newest_first_.pop_back();
  }
}

}  // namespace rondel
