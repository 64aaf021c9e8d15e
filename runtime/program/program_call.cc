#include "runtime/program/program_call.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "runtime/errors.h"
#include "runtime/sync/fork_gate.h"

namespace rondel {

absl::Status ProgramCall::DescribeTensor(int input, const ArgumentType& type) {
  const Signature& signature = program_.signature();
  if (signature.inputs()[input].takes_number() || type.sizes.size() > kMaxRank) {
    return signature.Mismatch(input, type.dtype, type.device,
                              Shape(type.sizes.begin(), type.sizes.end()));
  }
  Describe(input, type);
  seat_.input_memory[input] = nullptr;
  return absl::OkStatus();
}

absl::Status ProgramCall::DescribeNumber(int input, std::optional<Number> given) {
  const Signature::Port& port = program_.signature().inputs()[input];
  RD_ASSIGN_OR_RETURN(const Number number, program_.signature().NumberFor(input, given));
  const auto value = static_cast<int64_t>(port.kind == Signature::Kind::kDim ? number.bits : 0);
  Describe(input, {number.dtype, port.device, {}, value});
  seat_.inputs[input].number = number.bits;
  seat_.input_memory[input] = &seat_.inputs[input].number;
  return absl::OkStatus();
}

void ProgramCall::Describe(int input, const ArgumentType& type) {
  ArgumentType& last = seat_.arguments[input];
  bool is_same = last.dtype == type.dtype && last.device == type.device &&
                 last.value == type.value && last.sizes.size() == type.sizes.size();
  for (size_t axis = 0; is_same && axis < type.sizes.size(); ++axis) {
    is_same = last.sizes[axis] == type.sizes[axis];
  }
  if (is_same) return;
  seat_.is_bound = false;
  Seat::Sizes& sizes = seat_.inputs[input].sizes;
  std::ranges::copy(type.sizes, sizes.begin());
  last = {type.dtype, type.device, {sizes.data(), type.sizes.size()}, type.value};
}

absl::Status ProgramCall::BindAnew() {
  const Signature& signature = program_.signature();
  RD_RETURN_IF_ERROR(signature.Bind(seat_.arguments, seat_.symbols));
  for (size_t i = 0; i < seat_.inputs.size(); ++i) {
    RD_ASSIGN_OR_RETURN(seat_.inputs[i].bytes, BytesOf(signature.inputs()[i].type, symbols()));
  }
  for (size_t i = 0; i < seat_.outputs.size(); ++i) {
    const TensorType& type = signature.outputs()[i].type;
    RD_ASSIGN_OR_RETURN(seat_.outputs[i].bytes, BytesOf(type, symbols()));
    for (int axis = 0; axis < type.rank(); ++axis) {
      seat_.outputs[i].sizes[axis] = Evaluate(type.shape[axis], symbols());
    }
  }
  seat_.within_limit = absl::OkStatus();
  if (const int64_t limit = program_.limits().bytes; limit > 0) {
    RD_ASSIGN_OR_RETURN(const Program::Memory memory, program_.MemoryFor(symbols()));
    const int64_t total = (Dim(memory.weights) + memory.arena + memory.outputs).constant();
    if (total > limit) {
      seat_.within_limit = MemoryError("the call needs ", total, " bytes (weights ", memory.weights,
                                       ", arena ", memory.arena, ", outputs ", memory.outputs,
                                       "), which is over the memory limit of ", limit);
    }
  }
  seat_.is_bound = true;
  return absl::OkStatus();
}

absl::Status ProgramCall::CheckApart() {
  const Signature& signature = program_.signature();
  std::vector<Seat::Extent>& extents = seat_.extents;
  extents.clear();
  const auto add = [&](void* memory, int64_t bytes, int port, bool is_output, bool is_written) {
    const auto begin = reinterpret_cast<uintptr_t>(memory);
    if (bytes > 0) extents.push_back({begin, begin + bytes, port, is_output, is_written});
  };
  for (int i = 0; i < std::ssize(seat_.inputs); ++i) {
    add(seat_.input_memory[i], seat_.inputs[i].bytes, i, /*is_output=*/false,
        signature.inputs()[i].kind == Signature::Kind::kWritable);
  }
  for (int i = 0; i < std::ssize(seat_.outputs); ++i) {
    add(seat_.output_memory[i], seat_.outputs[i].bytes, i, /*is_output=*/true, /*is_written=*/true);
  }
  std::ranges::sort(extents, {}, &Seat::Extent::begin);

  const auto name = [&](const Seat::Extent& extent) {
    return extent.is_output ? absl::StrCat("output '", signature.outputs()[extent.port].name, "'")
                            : absl::StrCat("argument '", signature.inputs()[extent.port].name, "'");
  };
  const Seat::Extent* furthest = nullptr;
  const Seat::Extent* furthest_written = nullptr;
  for (const Seat::Extent& extent : extents) {
    const Seat::Extent* rival = extent.is_written ? furthest : furthest_written;
    if (rival != nullptr && rival->end > extent.begin) {
      return ValueError(name(extent), " overlaps ", name(*rival), " in memory");
    }
    if (furthest == nullptr || extent.end > furthest->end) furthest = &extent;
    if (extent.is_written) furthest_written = &extent;
  }
  return absl::OkStatus();
}

absl::Status ProgramCall::RunOnHost() {
  RD_RETURN_IF_ERROR(CheckApart());
  RD_RETURN_IF_ERROR(seat_.within_limit);
  const std::vector<int>& writable = program_.writable();
  for (int i = 0; i < std::ssize(writable); ++i) {
    void* memory = seat_.input_memory[writable[i]];
    if (!WritesInPlace(i)) {
      RD_RETURN_IF_ERROR(FitSpare(i, input_bytes(writable[i]), Device::kCpu));
      memory = seat_.spares[i]->data();
    }
    PlaceOutput(OutputOf(i), memory);
  }
  RD_RETURN_IF_ERROR(Run(seat_.turn.get(), /*on_host=*/true));
  for (int i = 0; i < std::ssize(writable); ++i) {
    if (const int64_t bytes = input_bytes(writable[i]); !WritesInPlace(i) && bytes > 0) {
      std::memcpy(seat_.input_memory[writable[i]], seat_.spares[i]->data(), bytes);
    }
  }
  return absl::OkStatus();
}

absl::Status ProgramCall::RunOnDevices(Captured::Turn* turn) {
  RD_RETURN_IF_ERROR(seat_.within_limit);
  for (int i = 0; i < std::ssize(seat_.inputs); ++i) {
    Seat::Input& input = seat_.inputs[i];
    const Device device = seat_.arguments[i].device;
    if (!IsGpu(device) || seat_.input_memory[i] != &input.number) continue;
    if (input.number_on_gpu == nullptr) {
      RD_ASSIGN_OR_RETURN(input.number_on_gpu, Buffer::Allocate(input.bytes, device));
    }
    PlaceInput(i, input.number_on_gpu->data());
    if (std::exchange(input.number_copied, std::nullopt) != input.number) {
      RD_RETURN_IF_ERROR(CopyMemory(input.number_on_gpu->data(), device, &input.number,
                                    Device::kCpu, input.bytes));
    }
    input.number_copied = input.number;
  }
  return Run(turn != nullptr ? turn : seat_.turn.get(), /*on_host=*/false);
}

absl::Status ProgramCall::RenewSeedAfterFork(Program& program) {
  const uint32_t seeded_in = program.freshly_seeded_in_;
  return seeded_in == 0 || seeded_in == ForkGeneration() ? absl::OkStatus() : program.SeedAfresh();
}

absl::Status ProgramCall::Run(Captured::Turn* turn, bool on_host) {
  RD_RETURN_IF_ERROR(RenewSeedAfterFork(program_));
  if (program_.limits().concurrency == 0) return RunAdmitted(turn, on_host);
  Passage passage(program_.running_);
  RD_RETURN_IF_ERROR(passage.Enter(stop));
  return RunAdmitted(turn, on_host);
}

absl::Status ProgramCall::RunAdmitted(Captured::Turn* turn, bool on_host) {
  for (bool has_turn = false; !has_turn;) {
    RD_RETURN_IF_ERROR(program_.Pin(seat_, stop));
    if (turn == nullptr) return RunInTurn({}, on_host);
    RD_ASSIGN_OR_RETURN(has_turn, turn->Begin(seat_.weight_changes, stop));
  }
  const IfLostToFork abandon([&] { turn->End(/*succeeded=*/false); });
  bool succeeded = false;
  const absl::Cleanup end_turn = [&] {
    turn->End(succeeded);
    // An old buffer that nothing else holds takes the next new value.
    int written = static_cast<int>(seat_.spares.size() - turn->held.size());
    for (Captured::Held& held : turn->held) {
      BufferRef old = std::move(held.after);
      if (old.use_count() == 1 && !program_.runner().WritesInPlace(OutputOf(written))) {
        seat_.spares[written] = std::move(old);
      }
      ++written;
    }
  };
  absl::Status status = RunInTurn(absl::MakeSpan(turn->held), on_host);
  succeeded = status.ok();
  return status;
}

absl::Status ProgramCall::RunInTurn(absl::Span<Captured::Held> held, bool on_host) {
  if (!held.empty()) RD_RETURN_IF_ERROR(PlaceHeld(held));
  Call call = {seat_.input_memory, seat_.output_memory, seat_.symbols, seat_.version->weights,
               seat_.version->prepared.get()};
  if (on_host) {
    call.host_arguments = static_cast<int>(seat_.inputs.size());
    call.host_results = OutputOf(static_cast<int>(program_.writable().size()));
  }
  call.max_threads = program_.limits().threads;
  call.stop = stop;
  RunResult result = program_.runner().Run(call);
  for (const int output : result.overwritten) result.status = NoteWritten(result.status, output);
  return std::move(result.status);
}

absl::Status ProgramCall::PlaceHeld(absl::Span<Captured::Held> held) {
  const std::vector<int>& writable = program_.writable();
  const int writable_count = static_cast<int>(writable.size());
  int written = static_cast<int>(seat_.spares.size() - held.size());
  for (Captured::Held& tensor : held) {
    Buffer* target = tensor.before;
    if (!tensor.is_unshared || !WritesInPlace(written)) {
      RD_RETURN_IF_ERROR(FitSpare(written, target->size(), target->device()));
      if (seat_.spares[written]->size() != target->size()) {
        RD_ASSIGN_OR_RETURN(seat_.spares[written],
                            Buffer::Allocate(target->size(), target->device()));
      }
      tensor.after = std::move(seat_.spares[written]);
      target = tensor.after.get();
    }
    target->MarkOverwritten();
    PlaceInput(written < writable_count
                   ? writable[written]
                   : static_cast<int>(seat_.inputs.size()) + written - writable_count,
               tensor.before->data());
    PlaceOutput(OutputOf(written++), target->data());
  }
  return absl::OkStatus();
}

absl::Status ProgramCall::FitSpare(int written, int64_t bytes, Device device) {
  BufferRef& spare = seat_.spares[written];
  if (spare != nullptr && spare->size() >= bytes && spare->device() == device) {
    return absl::OkStatus();
  }
  spare = nullptr;
  RD_ASSIGN_OR_RETURN(spare, Buffer::Allocate(bytes, device));
  return absl::OkStatus();
}

absl::Status ProgramCall::NoteWritten(const absl::Status& error, int output) const {
  const std::vector<int>& writable = program_.writable();
  const size_t written = output - seat_.outputs.size();
  if (written >= writable.size()) {
    return NoteOverwritten(error, program_.definition().captured[written - writable.size()].type);
  }
  return ErrorKind{error.code()}(error.message(),
                                 "; the failed run had already written to the argument '",
                                 program_.signature().inputs()[writable[written]].name, "'");
}

}  // namespace rondel
