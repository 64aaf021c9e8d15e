#include "c_api/tape.h"

#include <algorithm>
#include <utility>

namespace rondel::c_api {
namespace {

constexpr size_t kMaxTapes = 16;

bool HaveSameArguments(const Tape& a, const Tape& b) {
  const auto same = [](const Tensor::Layout& x, const Tensor::Layout& y) {
    return x.device() == y.device() && x.HasViewsOf(y);
  };
  return std::ranges::equal(absl::MakeSpan(a.layouts).first(a.argument_count),
                            absl::MakeSpan(b.layouts).first(b.argument_count), same);
}

}  // namespace

std::shared_ptr<const Tape> JitFunction::FindTape(absl::Span<const Tensor> arguments) {
  const std::lock_guard lock(mutex_);
  for (auto tape = latest_last_.rbegin(); tape != latest_last_.rend(); ++tape) {
    const auto layouts = absl::MakeSpan((*tape)->layouts).first((*tape)->argument_count);
    if (std::ranges::equal(layouts, arguments, &Tensor::Layout::Fits)) return *tape;
  }
  return nullptr;
}

void JitFunction::AddTape(std::shared_ptr<const Tape> tape) {
  const std::lock_guard lock(mutex_);
  std::erase_if(latest_last_, [&](const auto& other) { return HaveSameArguments(*other, *tape); });
  if (latest_last_.size() == kMaxTapes) latest_last_.erase(latest_last_.begin());
  latest_last_.push_back(std::move(tape));
}

TapeWriter::TapeWriter(std::shared_ptr<JitFunction> function, absl::Span<const rd_tensor> handles,
                       absl::Span<const Tensor> arguments)
    : function_(std::move(function)), outside_(arguments.begin(), arguments.end()) {
  tape_->argument_count = arguments.size();
  for (size_t i = 0; i < arguments.size(); ++i) Add(handles[i], arguments[i]);
}

int64_t TapeWriter::Add(rd_tensor handle, const Tensor& tensor) {
  tape_->layouts.emplace_back(tensor);
  return numbers_.try_emplace(handle, tape_->layouts.size() - 1).first->second;
}

int64_t TapeWriter::NumberOf(rd_tensor handle, const Tensor& tensor) {
  if (const auto found = numbers_.find(handle); found != numbers_.end()) return found->second;
  outside_.push_back(tensor);
  return Add(handle, tensor);
}

void TapeWriter::AddOp(int64_t op, absl::Span<const rd_value> words,
                       absl::Span<const Tensor> operands) {
  auto operand = operands.begin();
  for (rd_value word : words) {
    if (word.kind == RD_VALUE_TENSOR) word.as.integer = NumberOf(word.as.integer, *operand++);
    tape_->words.push_back(word);
  }
  tape_->ops.push_back({op, tape_->words.size(), tape_->layouts.size(), 0});
}

void TapeWriter::AddResult(rd_tensor handle, const Tensor& tensor) {
  Add(handle, tensor);
  ++tape_->ops.back().tensors_end;
  ++tape_->ops.back().result_count;
}

absl::Span<const Tensor> TapeWriter::Close(absl::Span<const rd_tensor> handles,
                                           absl::Span<const Tensor> results) {
  for (size_t i = 0; i < results.size(); ++i)
    tape_->results.push_back(NumberOf(handles[i], results[i]));
  return outside_;
}

void TapeWriter::Publish(std::shared_ptr<const Replay> replay) {
  // A write cannot be put off, since another scope could look at its tensor meanwhile.
  if (replay->writes()) return;
  tape_->replay = std::move(replay);
  function_->AddTape(tape_);
}

}  // namespace rondel::c_api
