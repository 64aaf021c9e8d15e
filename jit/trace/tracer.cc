#include "jit/trace/tracer.h"

#include <mutex>
#include <random>
#include <utility>

#include "jit/graph/build.h"
#include "jit/trace/evaluate.h"
#include "jit/trace/kernel_recording.h"
#include "jit/trace/recording.h"
#include "jit/trace/write_log.h"
#include "runtime/errors.h"
#include "runtime/program/program.h"

namespace rondel {
namespace {

Value Word(uint64_t bits) {
  absl::StatusOr<BufferRef> buffer = Buffer::CopyOf(&bits, sizeof(bits));
  if (!buffer.ok()) throw std::bad_alloc();
  return {{DType::kUInt64, {}}, *std::move(buffer)};
}

// The random generator is two ordinary tensors, so captures read and write it like any other state.
struct Generator {
  Generator() {
    seed.cell()->set_name(kSeedName);
    draws.cell()->set_name(kDrawsName);
  }

  std::mutex mutex;
  Tensor seed{Word(std::random_device()()), Device::kCpu};
  Tensor draws{Word(0), Device::kCpu};
};

Generator& TheGenerator() {
  static auto* const generator = new Generator;
  return *generator;
}

// It must be older than any capture, which would otherwise take its tensors for the body's own.
[[maybe_unused]] const Generator& made_at_load = TheGenerator();

}  // namespace

Tracer::Tracer() = default;
Tracer::~Tracer() = default;

Value Tracer::Load(const std::shared_ptr<Cell>& cell) {
  return recordings_.empty() ? cell->CurrentValue() : recording()->Load(cell);
}

absl::Status Tracer::Store(const std::shared_ptr<Cell>& cell, Value value) {
  if (value->oversized()) return ValueError("the value to write has too many elements");
  if (!recordings_.empty()) return recording()->Store(cell, std::move(value));
  if (!value->may_fail()) {
    StoreNow(*cell, std::move(value));
    return absl::OkStatus();
  }
  // Left pending, a write that fails would take the tensor's contents with it. An error in the old
  // value shows again below, if the new one depends on it.
  Evaluate({cell->CurrentValue()}, {.stop = stop()}).status.IgnoreError();
  WriteLog log;
  log.Store(cell, std::move(value));
  return log.Commit({}, {.stop = stop()}).status;
}

Value Tracer::Read(const Tensor& tensor) {
  if (kernel_ != nullptr) {
    if (kernel_->IsReference(tensor))
      return kernel_->LoadFrom(*this, *kernel_->SelectionOf(*this, tensor));
    kernel_->NoteRead(tensor);
  }
  return tensor.ViewOf(Load(tensor.cell()));
}

absl::Status Tracer::CheckWritable(const Tensor& destination) {
  if (destination.cell()->is_read_only()) {
    return ValueError(
        "the tensor is a read-only copy of an array, which the write would not reach; "
        "pass a tensor, or write to a clone");
  }
  if (!destination.is_broadcast()) return absl::OkStatus();
  return ValueError("cannot write through a broadcast view, whose elements share memory");
}

absl::Status Tracer::Write(const Tensor& destination, const Value& value) {
  RD_RETURN_IF_ERROR(CheckWritable(destination));
  if (kernel_ != nullptr) {
    if (kernel_->IsReference(destination))
      return kernel_->StoreTo(*this, *kernel_->SelectionOf(*this, destination), value);
    kernel_->NoteWrite(destination);
  }
  const std::shared_ptr<Cell>& cell = destination.cell();
  const Shape& base = destination.base_type().shape;
  if (destination.is_reshape_of_cell()) {
    return Store(cell, build::Reshape(build::Broadcast(value, destination.shape()), base));
  }
  // The old value must not be held across the store, which may want to overwrite it.
  Value written = build::Scatter(build::Reshape(Load(cell), base), Positions(destination), value,
                                 /*unique=*/true);
  return Store(cell, std::move(written));
}

Value Tracer::Positions(const Tensor& tensor) {
  return tensor.ViewOf(build::Iota(tensor.base_type().shape));
}

absl::Status Tracer::WriteAt(const Tensor& destination, const Value& positions,
                             const Value& values) {
  RD_RETURN_IF_ERROR(CheckWritable(destination));
  if (kernel_ != nullptr) kernel_->NoteWrite(destination);
  Value written =
      build::Scatter(build::Reshape(Load(destination.cell()), destination.base_type().shape),
                     positions, values, /*unique=*/false);
  return Store(destination.cell(), std::move(written));
}

absl::Status Tracer::Realize(const Tensor& tensor) {
  const Value value = Load(tensor.cell());
  if (recordings_.empty()) return Evaluate({value}, {.stop = stop()}).status;
  if (recording()->IsGiven(value)) return absl::OkStatus();
  return Store(tensor.cell(), build::Barrier(value));
}

absl::StatusOr<BufferRef> Tracer::Fetch(const Tensor& tensor) {
  const std::string place = std::exchange(place_of_read_, {});
  for (const auto& recording : recordings_)
    RD_RETURN_IF_ERROR(recording->AllowRead(tensor.type(), place));
  const Value value = tensor.is_reshape_of_cell() ? Load(tensor.cell()) : Read(tensor);
  value->home.store(tensor.device(), std::memory_order_relaxed);
  RD_RETURN_IF_ERROR(recordings_.empty() ? Evaluate({value}, {.stop = stop()}).status
                                         : outermost()->Compute(value));
  return value->buffer();
}

absl::StatusOr<int64_t> Tracer::ValueOf(const Dim& dim) {
  if (const std::optional<int64_t> value = dim.BoundValue()) return *value;
  return UnboundDimError(dim);
}

absl::Status Tracer::RequireLessEqual(const Dim& a, const Dim& b, ErrorBuilder error) {
  const Dim slack = b - a;
  // A capture that is replayed has been recorded again, so it has passed this test again.
  if (const std::optional<int64_t> value = slack.BoundValue()) {
    return *value >= 0 ? absl::OkStatus() : error();
  }
  if (ProvablyNonNegative(slack)) return absl::OkStatus();
  if (ProvablyLess(b, a)) return error();
  if (recordings_.empty()) return UnboundDimError(slack);
  return recording()->Assert({slack, error()});
}

absl::Status Tracer::RequireEqual(const Dim& a, const Dim& b, ErrorBuilder error) {
  if (a == b) return absl::OkStatus();
  RD_RETURN_IF_ERROR(RequireLessEqual(a, b, error));
  return RequireLessEqual(b, a, error);
}

// The generator's writes cannot fail: they hold no check, and no program takes it as an argument.
Value Tracer::NextRandomKey() {
  Generator& generator = TheGenerator();
  const std::lock_guard lock(generator.mutex);
  const Value draws = Read(generator.draws) + 1;
  Write(generator.draws, draws).IgnoreError();
  return build::Map(ScalarOp::kThreefry, Read(generator.seed), draws);
}

void Tracer::Seed(uint64_t seed) {
  Generator& generator = TheGenerator();
  const std::lock_guard lock(generator.mutex);
  Write(generator.seed, Word(seed)).IgnoreError();
  Write(generator.draws, Word(0)).IgnoreError();
}

bool Tracer::IsGenerator(const Cell& cell) {
  return &cell == TheGenerator().seed.cell().get() || &cell == TheGenerator().draws.cell().get();
}

void Tracer::Push(std::unique_ptr<Recording> recording) {
  recordings_.push_back(std::move(recording));
  if (kernel_ == nullptr) kernel_ = recordings_.back()->kernel();
}

std::unique_ptr<Recording> Tracer::Pop() {
  std::unique_ptr<Recording> innermost = std::move(recordings_.back());
  recordings_.pop_back();
  if (innermost.get() == kernel_) kernel_ = nullptr;
  return innermost;
}

}  // namespace rondel
