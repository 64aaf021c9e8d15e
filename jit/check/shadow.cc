#include "jit/check/shadow.h"

#include <algorithm>
#include <iterator>

namespace rondel::check {

void History::Add(const Footprint& footprint, Stamp stamp) {
  for (const Run& run : footprint) {
    const int64_t end = run.position + run.length;
    for (int64_t begin = run.position; begin < end;) {
      const auto next = ranges_.upper_bound(begin);
      const bool overlaps = next != ranges_.end() && next->second.begin < end;
      const int64_t gap_end = overlaps ? next->second.begin : end;
      const int64_t resume = overlaps ? next->first : end;
      if (begin < gap_end) FillGap(begin, gap_end, stamp);
      begin = resume;
    }
  }
}

void History::FillGap(int64_t begin, int64_t end, Stamp stamp) {
  auto next = ranges_.lower_bound(begin);
  if (next != ranges_.end() && next->first == begin) {
    const bool joins = next->second.stamp == stamp;
    if (joins) begin = next->second.begin;
    next = joins ? ranges_.erase(next) : std::next(next);
  }
  if (next != ranges_.end() && next->second.begin == end && next->second.stamp == stamp) {
    next->second.begin = begin;
  } else {
    ranges_.insert(next, {end, {begin, stamp}});
  }
}

std::optional<Touch> History::FindBefore(const Footprint& footprint, Stamp limit) const {
  if (ranges_.empty() || limit == 0) return std::nullopt;
  for (const Run& run : footprint) {
    for (auto next = ranges_.upper_bound(run.position);
         next != ranges_.end() && next->second.begin < run.position + run.length; ++next) {
      const auto& [begin, stamp] = next->second;
      if (stamp < limit) return Touch{std::max(begin, run.position), stamp};
    }
  }
  return std::nullopt;
}

void History::ForEachGap(const Footprint& footprint,
                         absl::FunctionRef<void(int64_t begin, int64_t end)> visit) const {
  for (const Run& run : footprint) {
    const int64_t end = run.position + run.length;
    int64_t begin = run.position;
    for (auto next = ranges_.upper_bound(begin); next != ranges_.end() && next->second.begin < end;
         ++next) {
      if (begin < next->second.begin) visit(begin, next->second.begin);
      begin = next->first;
    }
    if (begin < end) visit(begin, end);
  }
}

void Claims::Add(const Footprint& footprint, uint64_t copy, Stamp stamp) {
  for (const Run& run : footprint) {
    ranges_[{run.position, run.position + run.length, copy}] = stamp;
    longest_ = std::max(longest_, run.length);
  }
}

void Claims::Remove(const Footprint& footprint, uint64_t copy) {
  if (ranges_.empty()) return;
  for (const Run& run : footprint) ranges_.erase({run.position, run.position + run.length, copy});
  if (ranges_.empty()) longest_ = 0;
}

std::optional<Touch> Claims::Find(const Footprint& footprint) const {
  if (ranges_.empty()) return std::nullopt;
  for (const Run& run : footprint) {
    for (auto next = ranges_.lower_bound({run.position - longest_ + 1, 0, 0});
         next != ranges_.end(); ++next) {
      const auto& [begin, end, copy] = next->first;
      if (begin >= run.position + run.length) break;
      if (end > run.position) return Touch{std::max(begin, run.position), next->second};
    }
  }
  return std::nullopt;
}

}  // namespace rondel::check
