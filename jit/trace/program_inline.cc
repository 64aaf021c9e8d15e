// A program that is called inside a capture becomes part of it.
#include "jit/graph/build.h"
#include "jit/trace/program.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// The program's symbols, as expressions in the caller's.
class SymbolMap {
 public:
  // Does for symbolic arguments what Signature::Bind does for sizes.
  absl::Status Bind(Tracer& tracer, const Signature& signature,
                    absl::Span<const Tensor> arguments) {
    RD_RETURN_IF_ERROR(signature.CheckCount(std::ssize(arguments)));
    const auto mismatch = [&](int input) {
      const Tensor& given = arguments[input];
      return signature.Mismatch(input, given.dtype(), given.device(), given.shape());
    };
    for (int input = 0; input < std::ssize(arguments); ++input) {
      const Signature::Port& port = signature.inputs()[input];
      const Tensor& given = arguments[input];
      if (given.dtype() != port.type.dtype || given.device() != port.device ||
          given.rank() != port.type.rank()) {
        return mismatch(input);
      }
    }
    for (const Signature::Solution& solution : signature.solutions()) {
      const Dim size = arguments[solution.input].dim(solution.axis);
      const Dim value = FloorDiv(size - (*this)(solution.offset), solution.factor);
      const auto error = [&] { return mismatch(solution.input); };
      RD_RETURN_IF_ERROR(tracer.RequireLessEqual(solution.symbol->bounds.min, value, error));
      RD_RETURN_IF_ERROR(tracer.RequireLessEqual(value, solution.symbol->bounds.max, error));
      values_.emplace_back(solution.symbol, value);
    }
    for (int input = 0; input < std::ssize(arguments); ++input) {
      for (int axis = 0; axis < arguments[input].rank(); ++axis) {
        RD_RETURN_IF_ERROR(tracer.RequireEqual((*this)(signature.inputs()[input].type.shape[axis]),
                                               arguments[input].dim(axis),
                                               [&] { return mismatch(input); }));
      }
    }
    for (const Assertion& assertion : signature.assertions()) {
      RD_RETURN_IF_ERROR(tracer.RequireLessEqual(0, (*this)(assertion.non_negative),
                                                 [&] { return assertion.failure; }));
    }
    return absl::OkStatus();
  }

  Dim operator()(const Dim& dim) const {
    return dim.Substitute([&](const Atom& atom) -> std::optional<Dim> {
      for (const auto& [symbol, value] : values_) {
        if (*symbol == atom) return value;
      }
      return std::nullopt;
    });
  }

 private:
  std::vector<std::pair<AtomRef, Dim>> values_;
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> Program::Inline(Tracer& tracer,
                                                    absl::Span<const Tensor> arguments) const {
  SymbolMap symbols;
  RD_RETURN_IF_ERROR(symbols.Bind(tracer, signature(), arguments));

  std::vector<Tensor> inputs(arguments.begin(), arguments.end());
  for (const auto* cells : {&definition_.captured.state, &definition_.captured.weights}) {
    for (const std::shared_ptr<Cell>& cell : *cells) inputs.emplace_back(cell);
  }
  std::vector<Value> values;
  for (const Value& node : graph().nodes()) {
    Operation operation = MapDims(node->operation(), symbols);
    if (node->opcode() == Opcode::kParameter) {
      values.push_back(build::Reshape(tracer.Read(inputs[node->id]), operation.type.shape));
      continue;
    }
    std::vector<Value> operands;
    for (const Value& operand : node->operands()) operands.push_back(values[operand->id]);
    values.emplace_back(std::move(operation), operands);
  }

  std::vector<Tensor> results;
  for (const Graph::Output& output : graph().outputs()) {
    const Value& value = values[output.value->id];
    if (output.replaces >= 0) {
      RD_RETURN_IF_ERROR(tracer.Write(inputs[output.replaces], value));
    } else {
      results.emplace_back(value, signature().outputs()[results.size()].device);
    }
  }
  return results;
}

}  // namespace rondel
