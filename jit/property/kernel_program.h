// Writes users' kernels in tests, through the tracer and the ops as a binding does.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "jit/ops/apply.h"
#include "jit/pipeline.h"
#include "jit/trace/kernel_recording.h"
#include "jit/trace/program.h"

namespace rondel::property {

// An argument of an op, made from whatever a test has.
struct Word {
  // NOLINTBEGIN(google-explicit-constructor)
  Word() = default;
  Word(const Tensor& tensor) : argument{tensor} {}
  Word(int number) : argument{int64_t{number}} {}
  Word(int64_t number) : argument{number} {}
  Word(bool flag) : argument{flag} {}
  Word(const Dim& dim) : argument(dim.is_constant() ? Argument{dim.constant()} : Argument{dim}) {}
  Word(DType dtype) : argument{static_cast<int64_t>(dtype)} {}
  Word(Argument given) : argument(std::move(given)) {}
  // NOLINTEND(google-explicit-constructor)

  Argument argument;
};
using Words = std::vector<Word>;

Word List(const Words& items);
// With no bounds, it takes a whole axis.
Word Slice(const Word& start = {}, const Word& stop = {}, const Word& step = {});

// Whatever the tracer refuses is thrown.
class KernelWriter {
 public:
  explicit KernelWriter(Tracer& tracer) : tracer_(tracer) {}

  void Begin(std::optional<CheckOptions> check);
  std::vector<Tensor> End();

  // Gives the program id. The size is a dim or a tensor.
  Tensor Axis(const Word& size, bool is_parallel = false);
  Tensor Input(const char* name, const Tensor& tensor, bool is_writable = false);
  Tensor Output(const char* name, const TensorType& type,
                const std::optional<Tensor>& initial = {});
  Tensor Scratch(const char* name, const TensorType& type);
  Tensor Semaphores(const char* name, const Shape& shape = {});
  void Locate(std::string place) { tracer_.kernel()->Locate(std::move(place)); }

  // Its last result, if it has any.
  Tensor Op(const char* name, const Words& arguments);
  Tensor Number(int64_t number) { return Op("full", {List({}), number}); }
  Tensor Block(const Tensor& whole, const Words& shape, const Words& block_index);
  Tensor At(const Tensor& ref, const Words& index) { return Op("at", {ref, List(index)}); }
  Tensor Load(const Tensor& ref, const Words& index = {}) {
    return Op("getitem", {ref, List(index)});
  }
  void Store(const Tensor& ref, const Words& index, const Word& value) {
    Op("setitem", {ref, List(index), value});
  }
  Word Span(const Tensor& start, int64_t length, int64_t step = 1) {
    return Slice(start, Op("add", {start, length * step}), step);
  }

  void When(const Tensor& predicate, absl::FunctionRef<void()> body);
  Tensor Cond(const Tensor& predicate, absl::FunctionRef<Tensor()> if_true,
              absl::FunctionRef<Tensor()> if_false);
  Tensor While(absl::FunctionRef<Tensor(const Tensor&)> goes_on, const Tensor& initial,
               absl::FunctionRef<Tensor(const Tensor&)> body);
  using Trip = absl::FunctionRef<Tensor(const Tensor& index, const Tensor& state)>;
  Tensor For(const Word& trips, const Tensor& initial, Trip body);

 private:
  Tracer& tracer_;
  int axes_ = 0;
};

// A program on the CPU, whose arrays lie beside pages that fault.
class KernelProgram {
 public:
  using Body = absl::FunctionRef<std::vector<Tensor>(KernelWriter&, absl::Span<const Tensor>)>;
  using Elements = absl::FunctionRef<int64_t(int input, int64_t position)>;
  // The outputs, and then the writable inputs.
  using Results = std::vector<std::vector<double>>;

  KernelProgram(const CompileOptions& options, absl::Span<const Signature::Port> inputs, Body body);
  explicit KernelProgram(absl::StatusOr<std::shared_ptr<TracedProgram>> program)
      : program_(std::move(program)) {}

  const TracedProgram& program() const { return **program_; }
  const absl::Status& status() const { return program_.status(); }
  absl::StatusOr<Results> Call(Elements elements, absl::Span<const Binding> symbols = {},
                               const std::function<absl::Status()>* stop = nullptr);

 private:
  absl::StatusOr<std::shared_ptr<TracedProgram>> program_;
  std::atomic<int> calls_ = 0;
};

}  // namespace rondel::property
