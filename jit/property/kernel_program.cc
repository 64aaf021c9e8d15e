#include "jit/property/kernel_program.h"

#include <cstring>
#include <deque>
#include <stdexcept>
#include <utility>

#include "jit/property/guarded_memory.h"
#include "jit/trace/control_flow.h"
#include "jit/trace/program_recording.h"
#include "runtime/errors.h"
#include "runtime/program/program_call.h"

namespace rondel::property {
namespace {

Argument::List ArgumentsOf(const Words& words) {
  Argument::List arguments;
  for (const Word& word : words) arguments.push_back(word.argument);
  return arguments;
}

void Require(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename Capture>
Capture& Push(Tracer& tracer, absl::StatusOr<std::unique_ptr<Capture>> capture) {
  tracer.Push(std::move(capture).value());
  return static_cast<Capture&>(*tracer.recording());
}

std::vector<double> NumbersIn(const GuardedMemory& memory, DType dtype) {
  std::vector<double> numbers;
  for (int64_t offset = 0; offset < memory.bytes(); offset += SizeOf(dtype)) {
    uint64_t bits = 0;
    std::memcpy(&bits, memory.data() + offset, SizeOf(dtype));
    numbers.push_back(IsFloat(dtype) ? DecodeFloat(dtype, bits)
                                     : static_cast<double>(DecodeInteger(dtype, bits)));
  }
  return numbers;
}

}  // namespace

Word List(const Words& items) { return Argument{ArgumentsOf(items)}; }

Word Slice(const Word& start, const Word& stop, const Word& step) {
  return Argument{Argument::Slice{ArgumentsOf({start, stop, step})}};
}

void KernelWriter::Begin(std::optional<CheckOptions> check) {
  Push(tracer_, KernelRecording::Begin(tracer_, "subject", check));
  axes_ = 0;
}

std::vector<Tensor> KernelWriter::End() {
  KernelRecording& kernel = *tracer_.kernel();
  const std::unique_ptr<Recording> popped = tracer_.Pop();
  return Apply(tracer_, kernel.Finish().value()).value();
}

Tensor KernelWriter::Axis(const Word& size, bool is_parallel) {
  const auto& given = size.argument.value;
  if (const auto* tensor = std::get_if<Tensor>(&given)) {
    Require(tracer_.kernel()->AddAxis(0, *tensor, is_parallel));
  } else {
    const auto* dim = std::get_if<Dim>(&given);
    Require(tracer_.kernel()->AddAxis(dim != nullptr ? *dim : std::get<int64_t>(given), {},
                                      is_parallel));
  }
  return Op("program_id", {axes_++});
}

Tensor KernelWriter::Input(const char* name, const Tensor& tensor, bool is_writable) {
  return tracer_.kernel()->AddInput(name, tensor, is_writable).value();
}

Tensor KernelWriter::Output(const char* name, const TensorType& type,
                            const std::optional<Tensor>& initial) {
  return tracer_.kernel()->AddOutput(tracer_, name, type, Device::kCpu, initial).value();
}

Tensor KernelWriter::Scratch(const char* name, const TensorType& type) {
  return tracer_.kernel()->AddScratch(name, type);
}

Tensor KernelWriter::Semaphores(const char* name, const Shape& shape) {
  return tracer_.kernel()->AddSemaphores(name, shape);
}

Tensor KernelWriter::Op(const char* name, const Words& arguments) {
  const std::vector<Tensor> results =
      ApplyOp(tracer_, FindOp(name), ArgumentsOf(arguments)).value();
  return results.empty() ? Tensor() : results.back();
}

Tensor KernelWriter::Block(const Tensor& whole, const Words& shape, const Words& block_index) {
  Words tensors;
  for (const Word& index : block_index) {
    const auto* number = std::get_if<int64_t>(&index.argument.value);
    tensors.push_back(number != nullptr ? Number(*number) : index);
  }
  return Op("block_of", {whole, List(shape), List(tensors)});
}

void KernelWriter::When(const Tensor& predicate, absl::FunctionRef<void()> body) {
  CondRecording& cond = Push(tracer_, CondRecording::Begin(tracer_, predicate));
  body();
  Require(cond.Else({}));
  const std::unique_ptr<Recording> popped = tracer_.Pop();
  Require(Apply(tracer_, cond.Finish(tracer_, {}).value()).status());
}

Tensor KernelWriter::Cond(const Tensor& predicate, absl::FunctionRef<Tensor()> if_true,
                          absl::FunctionRef<Tensor()> if_false) {
  CondRecording& cond = Push(tracer_, CondRecording::Begin(tracer_, predicate));
  Require(cond.Else({if_true()}));
  const Tensor other = if_false();
  const std::unique_ptr<Recording> popped = tracer_.Pop();
  return Apply(tracer_, cond.Finish(tracer_, {other}).value()).value().front();
}

Tensor KernelWriter::While(absl::FunctionRef<Tensor(const Tensor&)> goes_on, const Tensor& initial,
                           absl::FunctionRef<Tensor(const Tensor&)> body) {
  WhileRecording& loop = Push(tracer_, WhileRecording::Begin(tracer_, goes_on(initial), {initial}));
  const Tensor next = body(loop.state()[0]);
  const Tensor predicate = goes_on(next);
  const std::unique_ptr<Recording> popped = tracer_.Pop();
  return Apply(tracer_, loop.Finish(tracer_, predicate, {next}).value()).value().front();
}

Tensor KernelWriter::For(const Word& trips, const Tensor& initial, Trip body) {
  const Tensor zero = Number(0);
  WhileRecording& loop =
      Push(tracer_, WhileRecording::Begin(tracer_, Op("less", {zero, trips}), {initial, zero}));
  const Tensor next = body(loop.state()[1], loop.state()[0]);
  const Tensor index = Op("add", {loop.state()[1], 1});
  const Tensor predicate = Op("less", {index, trips});
  const std::unique_ptr<Recording> popped = tracer_.Pop();
  return Apply(tracer_, loop.Finish(tracer_, predicate, {next, index}).value()).value().front();
}

KernelProgram::KernelProgram(const CompileOptions& options,
                             absl::Span<const Signature::Port> inputs, Body body) {
  Tracer tracer;
  auto& recording = Push<ProgramRecording>(tracer, std::make_unique<ProgramRecording>(options));
  std::vector<Tensor> arguments;
  for (const Signature::Port& port : inputs)
    arguments.push_back(recording.AddInput({}, port).value());
  KernelWriter writer(tracer);
  for (const Tensor& result : body(writer, arguments)) recording.AddOutput({}, result);
  program_ = recording.Finish();
  tracer.Pop();
}

absl::StatusOr<KernelProgram::Results> KernelProgram::Call(
    Elements elements, absl::Span<const Binding> symbols,
    const std::function<absl::Status()>* stop) {
  RD_RETURN_IF_ERROR(status());
  const bool at_end = calls_++ % 2 == 0;
  const Signature& signature = program().signature();
  std::deque<GuardedMemory> inputs;
  std::deque<GuardedMemory> outputs;
  ProgramCall call(**program_);
  call.stop = stop;
  for (const Signature::Port& port : signature.inputs()) {
    const int input = static_cast<int>(inputs.size());
    const int bytes = SizeOf(port.type.dtype);
    std::vector<int64_t> sizes;
    for (const Dim& dim : port.type.shape) sizes.push_back(Evaluate(dim, symbols));
    RD_RETURN_IF_ERROR(call.DescribeTensor(input, {port.type.dtype, port.device, sizes}));
    const GuardedMemory& memory =
        inputs.emplace_back(Evaluate(port.type.ByteSize(), symbols), at_end);
    call.PlaceInput(input, memory.data());
    for (int64_t position = 0; position * bytes < memory.bytes(); ++position) {
      const uint64_t bits = EncodeInteger(port.type.dtype, elements(input, position));
      std::memcpy(memory.data() + position * bytes, &bits, bytes);
    }
  }
  RD_RETURN_IF_ERROR(call.Bind());
  for (int i = 0; i < std::ssize(signature.outputs()); ++i) {
    call.PlaceOutput(i, outputs.emplace_back(call.output(i).bytes, at_end).data());
  }
  RD_RETURN_IF_ERROR(call.RunOnHost());
  Results results;
  for (size_t i = 0; i < outputs.size(); ++i) {
    results.push_back(NumbersIn(outputs[i], signature.outputs()[i].type.dtype));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Signature::Port& port = signature.inputs()[i];
    if (port.kind == Signature::Kind::kWritable)
      results.push_back(NumbersIn(inputs[i], port.type.dtype));
  }
  return results;
}

}  // namespace rondel::property
