#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "runtime/program/program.h"
#include "runtime/program/seat.h"

namespace rondel {

// One call of a program: describe each input, bind, place each tensor's memory, and run. None of
// this allocates once the program has had a call of these sizes.
class ProgramCall {
 public:
  explicit ProgramCall(Program& program) : program_(program), seat_(program.TakeSeat()) {}
  ProgramCall(const ProgramCall&) = delete;
  ProgramCall& operator=(const ProgramCall&) = delete;
  ~ProgramCall() { program_.LeaveSeat(seat_); }

  absl::Status DescribeTensor(int input, const ArgumentType& type);
  // With no number, the input takes its default. It needs no memory placed.
  absl::Status DescribeNumber(int input, std::optional<Number> given);
  // What the last call had, if the signature accepted that. Such a tensor needs no describing.
  const ArgumentType* accepted(int input) const {
    return seat_.is_bound ? &seat_.arguments[input] : nullptr;
  }
  absl::Status Bind() { return seat_.is_bound ? absl::OkStatus() : BindAnew(); }

  // These follow Bind.
  absl::Span<const Binding> symbols() const { return seat_.symbols; }
  int64_t input_bytes(int input) const { return seat_.inputs[input].bytes; }
  const void* input_memory(int input) const { return seat_.input_memory[input]; }
  const Seat::Output& output(int output) const { return seat_.outputs[output]; }
  // A MemoryError if the call would exceed the program's limit.
  const absl::Status& within_limit() const { return seat_.within_limit; }

  void PlaceInput(int input, void* memory) { seat_.input_memory[input] = memory; }
  void PlaceOutput(int output, void* memory) { seat_.output_memory[output] = memory; }

  // With everything in host memory. Fails if what it writes overlaps anything else.
  absl::Status RunOnHost();
  // With everything on its own device. The turn holds the writable inputs, whose memory need not be
  // placed, and the state. It may be null if there are no such inputs.
  absl::Status RunOnDevices(Captured::Turn* turn);

  // For a program with a fresh seed. Each run does it, and so must whatever inlines one.
  static absl::Status RenewSeedAfterFork(Program& program);

  // As in Call.
  const std::function<absl::Status()>* stop = nullptr;

 private:
  void Describe(int input, const ArgumentType& type);
  absl::Status BindAnew();
  absl::Status CheckApart();
  absl::Status Run(Captured::Turn* turn, bool on_host);
  absl::Status RunAdmitted(Captured::Turn* turn, bool on_host);
  absl::Status RunInTurn(absl::Span<Captured::Held> held, bool on_host);
  absl::Status PlaceHeld(absl::Span<Captured::Held> held);
  absl::Status FitSpare(int written, int64_t bytes, Device device);
  absl::Status NoteWritten(const absl::Status& error, int output) const;
  // The written tensors are numbered from the writable inputs on to the state.
  bool WritesInPlace(int written) const {
    return program_.runner().WritesInPlace(OutputOf(written));
  }
  int OutputOf(int written) const { return static_cast<int>(seat_.outputs.size()) + written; }

  Program& program_;
  Seat& seat_;
};

}  // namespace rondel
