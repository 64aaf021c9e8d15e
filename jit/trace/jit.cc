#include "jit/trace/jit.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace rondel {
namespace {

// Of each kind, so that a function which runs for months keeps a short account.
constexpr size_t kMaxLines = 16;

}  // namespace

void Jit::NoteCall(std::shared_ptr<const CallSummary> call, const Evaluation& evaluation) {
  const std::lock_guard lock(mutex_);
  const std::shared_ptr<const CallSummary> before = std::exchange(last_call_, std::move(call));
  const int64_t number = ++(evaluation.compiled ? stats_.captures : stats_.replays);
  if (!evaluation.compiled || before == nullptr) return;

  const std::string reason =
      evaluation.changed_number.empty()
          ? DescribeDifference(*before, *last_call_)
          : absl::StrCat(evaluation.changed_number, ", so it is now a parameter");
  recaptures_.push_back(absl::StrCat("capture ", number, ": ", reason));
  if (recaptures_.size() > kMaxLines) recaptures_.pop_front();
  if (evaluation.evictions > 0 && stats_.evictions.fetch_add(evaluation.evictions) == 0) {
    warning_ =
        absl::StrCat("jit: more than max_captures=", options_.max_captures,
                     " variants, so the oldest will be compiled again. Most recently, ", reason);
  }
}

void Jit::NoteReplay(const std::shared_ptr<const CallSummary>& call) {
  ++stats_.replays;
  const std::lock_guard lock(mutex_);
  if (last_call_ != call) last_call_ = call;
}

void Jit::NoteBreak(std::string description) {
  ++stats_.graph_breaks;
  const std::lock_guard lock(mutex_);
  if (breaks_.size() < kMaxLines && !absl::c_linear_search(breaks_, description)) {
    breaks_.push_back(std::move(description));
  }
}

void Jit::SetBodyReason(std::string reason) {
  const std::lock_guard lock(mutex_);
  body_reason_ = std::move(reason);
}

std::string Jit::Explain() {
  const std::lock_guard lock(mutex_);
  std::string text =
      absl::StrCat("captures: ", stats_.captures.load(), ", replays: ", stats_.replays.load(),
                   ", body runs: ", stats_.body_runs.load(), "\n");
  for (const std::string& line : recaptures_) absl::StrAppend(&text, line, "\n");
  for (const std::string& line : breaks_) absl::StrAppend(&text, "graph break: ", line, "\n");
  if (!body_reason_.empty())
    absl::StrAppend(&text, "the body runs on each call: ", body_reason_, "\n");
  return text;
}

std::optional<std::string> Jit::TakeWarning() {
  const std::lock_guard lock(mutex_);
  return std::exchange(warning_, std::nullopt);
}

std::shared_ptr<const CallSummary> Jit::LastCall() {
  const std::lock_guard lock(mutex_);
  return last_call_;
}

}  // namespace rondel
