#include "runtime/program/program.h"

#include <random>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/errors.h"
#include "runtime/program/seat.h"
#include "runtime/recycler.h"
#include "runtime/sync/fork_gate.h"

namespace rondel {
namespace {

bool TryTake(Seat& seat) {
  return !seat.is_taken.load(std::memory_order_relaxed) &&
         !seat.is_taken.exchange(true, std::memory_order_acquire);
}

std::unique_ptr<Seat> NewSeat(const Program& program) {
  const Signature& signature = program.signature();
  const size_t input_count = signature.inputs().size();
  const size_t output_count = signature.outputs().size();
  auto seat = std::make_unique<Seat>();
  seat->arguments.resize(input_count);
  seat->inputs.resize(input_count);
  seat->outputs.resize(output_count);
  seat->spares.resize(program.writable().size() + program.state_count());
  seat->input_memory.resize(input_count + program.state_count());
  seat->output_memory.resize(output_count + seat->spares.size());
  seat->extents.reserve(input_count + output_count);
  if (program.state_count() > 0) seat->turn = program.captured().NewTurn();
  return seat;
}

}  // namespace

Program::Program(Definition definition, std::unique_ptr<Runner> runner,
                 std::unique_ptr<Captured> captured, Limits limits)
    : definition_(std::move(definition)),
      runner_(std::move(runner)),
      captured_(std::move(captured)),
      limits_(limits),
      running_(limits.concurrency) {
  for (int input = 0; input < std::ssize(signature().inputs()); ++input) {
    if (signature().inputs()[input].kind == Signature::Kind::kWritable) writable_.push_back(input);
  }
  for (const Signature::Port& port : definition_.captured) {
    state_count_ += port.kind == Signature::Kind::kWritable ? 1 : 0;
    captured_bytes_ += port.type.ByteSize().constant();
  }
}

Program::~Program() {
  for (Seat* seat = seats_.load(std::memory_order_acquire); seat != nullptr;) {
    delete std::exchange(seat, seat->next);
  }
}

absl::StatusOr<Program::Memory> Program::MemoryFor(absl::Span<const Binding> symbols) const {
  // Dims saturate where integers would overflow.
  RD_ASSIGN_OR_RETURN(Dim arena, runner_->ArenaBytes(symbols));
  RD_ASSIGN_OR_RETURN(const int64_t scratch, runner_->ScratchBytes(symbols, limits().threads));
  arena = arena + scratch;
  Dim outputs = 0;
  int output = 0;
  for (; output < std::ssize(signature().outputs()); ++output) {
    RD_ASSIGN_OR_RETURN(const int64_t bytes, BytesOf(signature().outputs()[output].type, symbols));
    outputs = outputs + bytes;
  }
  const auto add_spare = [&](const Signature::Port& written) {
    if (!runner_->WritesInPlace(output++)) {
      arena = arena + BytesOf(written.type, symbols).value_or(kMaxElements);
    }
  };
  for (const int input : writable_) add_spare(signature().inputs()[input]);
  for (int state = 0; state < state_count_; ++state) add_spare(definition_.captured[state]);
  return Memory{captured_bytes_ + runner_->DerivedBytes(), arena.constant(), outputs.constant()};
}

void Program::FreeIntermediates() {
  runner_->FreeIntermediates();
  FreeRecycled();
  ForEachFreeSeat([](Seat& seat) {
    for (BufferRef& spare : seat.spares) spare = nullptr;
  });
}

absl::Status Program::Prepare() {
  Seat& seat = TakeSeat();
  const absl::Cleanup leave = [&] { LeaveSeat(seat); };
  return Pin(seat, /*stop=*/nullptr);
}

absl::Status Program::Replace(absl::Span<const Captured::Replacement> replacements) {
  RD_ASSIGN_OR_RETURN(Captured::Snapshot snapshot, captured_->Read(/*with_state=*/false));
  bool has_weight = false;
  for (const auto& [index, buffer] : replacements) {
    if (index < state_count_) continue;
    snapshot.weights[index - state_count_] = buffer;
    has_weight = true;
  }
  if (!has_weight) {
    captured_->Replace(replacements);
    return absl::OkStatus();
  }
  // Pin finds that it matches, unless something else has changed a weight meanwhile.
  RD_ASSIGN_OR_RETURN(auto version, MakeVersion(std::move(snapshot.weights)));
  Passage passage(versioning_);
  RD_RETURN_IF_ERROR(passage.Enter(/*stop=*/nullptr));
  captured_->Replace(replacements);
  DropVersion();
  version_ = std::move(version);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<BufferRef>> Program::Values() const {
  RD_ASSIGN_OR_RETURN(Captured::Snapshot snapshot, captured_->Read(/*with_state=*/true));
  std::vector<BufferRef> values = std::move(snapshot.state);
  values.insert(values.end(), snapshot.weights.begin(), snapshot.weights.end());
  return values;
}

absl::Status Program::Seed(uint64_t seed) {
  RD_RETURN_IF_ERROR(RestartGenerator(seed));
  freshly_seeded_in_ = 0;
  return absl::OkStatus();
}

absl::Status Program::SeedAfresh() {
  std::random_device entropy;
  RD_RETURN_IF_ERROR(RestartGenerator(std::uniform_int_distribution<uint64_t>()(entropy)));
  freshly_seeded_in_ = ForkGeneration();
  return absl::OkStatus();
}

Seat& Program::TakeSeat() {
  for (Seat* seat = seats_.load(std::memory_order_acquire); seat != nullptr; seat = seat->next) {
    if (TryTake(*seat)) return *seat;
  }
  Seat* const seat = NewSeat(*this).release();
  while (!seats_.compare_exchange_weak(seat->next, seat, std::memory_order_acq_rel)) {
  }
  return *seat;
}

void Program::LeaveSeat(Seat& seat) {
  if (seat.weight_changes != captured_->weight_changes()) seat.version = nullptr;
  seat.is_taken.store(false, std::memory_order_release);
}

void Program::ForEachFreeSeat(absl::FunctionRef<void(Seat&)> visit) {
  for (Seat* seat = seats_.load(std::memory_order_acquire); seat != nullptr; seat = seat->next) {
    if (!TryTake(*seat)) continue;
    visit(*seat);
    LeaveSeat(*seat);
  }
}

absl::Status Program::Pin(Seat& seat, const std::function<absl::Status()>* stop) {
  if (seat.version != nullptr && seat.weight_changes == captured_->weight_changes()) {
    return absl::OkStatus();
  }
  seat.version = nullptr;
  // Held while preparing, so that a burst of calls does that work once.
  Passage passage(versioning_);
  RD_RETURN_IF_ERROR(passage.Enter(stop));
  if (version_checked_at_ != captured_->weight_changes()) {
    RD_ASSIGN_OR_RETURN(Captured::Snapshot snapshot, captured_->Read(/*with_state=*/false));
    if (version_ == nullptr || version_->weights != snapshot.weights) {
      DropVersion();
      RD_ASSIGN_OR_RETURN(version_, MakeVersion(std::move(snapshot.weights)));
    }
    version_checked_at_ = snapshot.weight_changes;
  }
  seat.version = version_;
  seat.weight_changes = version_checked_at_;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Program::Version>> Program::MakeVersion(
    std::vector<BufferRef> weights) const {
  RD_ASSIGN_OR_RETURN(auto prepared, runner_->Prepare(weights));
  return std::make_shared<const Version>(Version{std::move(weights), std::move(prepared)});
}

void Program::DropVersion() {
  version_ = nullptr;
  version_checked_at_ = 0;
  ForEachFreeSeat([](Seat& seat) { seat.version = nullptr; });
}

absl::Status Program::RestartGenerator(uint64_t seed) {
  std::vector<Captured::Replacement> replacements;
  for (int i = 0; i < std::ssize(definition_.captured); ++i) {
    const Signature::Port& port = definition_.captured[i];
    const bool is_seed = port.name == kSeedName;
    if ((!is_seed && port.name != kDrawsName) || port.type != TensorType{DType::kUInt64, {}})
      continue;
    const uint64_t word = is_seed ? seed : 0;
    RD_ASSIGN_OR_RETURN(BufferRef buffer, Buffer::CopyOf(&word, sizeof(word), port.device));
    replacements.emplace_back(i, std::move(buffer));
  }
  return Replace(replacements);
}

}  // namespace rondel
