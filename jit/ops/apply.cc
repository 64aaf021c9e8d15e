#include "jit/ops/apply.h"

#include <utility>

#include "jit/ops/dispatch.h"
#include "jit/trace/recording.h"
#include "runtime/errors.h"

namespace rondel {
namespace ops {

Results Collect(const absl::Status& status) {
  if (!status.ok()) return status;
  return std::vector<Output>();
}

Results Collect(Result result) {
  if (!result.ok()) return result.status();
  std::vector<Output> outputs;
  outputs.push_back(*std::move(result));
  return outputs;
}

namespace {

absl::StatusOr<Tensors> Apply(const Entry& entry, Context& context,
                              absl::Span<const Argument> arguments) {
  Decoder decoder(context, arguments);
  RD_ASSIGN_OR_RETURN(std::vector<Output> outputs, entry.call(context, decoder));
  Tensors tensors;
  tensors.reserve(outputs.size());
  for (Output& output : outputs) {
    if (auto* value = std::get_if<Value>(&output)) {
      RD_RETURN_IF_ERROR(CheckLimits(*value));
      tensors.emplace_back(std::move(*value), context.device());
    } else {
      RD_RETURN_IF_ERROR(CheckLimits(std::get<Tensor>(output).shape()));
      tensors.push_back(std::get<Tensor>(std::move(output)));
    }
  }
  return tensors;
}

absl::StatusOr<Tensors> ApplyAnnotated(const Entry& entry, Tracer& tracer,
                                       absl::Span<const Argument> arguments) {
  Context context(tracer, entry.name);
  absl::StatusOr<Tensors> results = Apply(entry, context, arguments);
  if (!results.ok()) return context.Annotate(results.status());
  return results;
}

void RemoveDynamicAxes(Argument::List& arguments, const Recording& recording) {
  const auto plain = [&](const Dim& dim) { return recording.WithoutDynamicAxes(dim); };
  for (Argument& argument : arguments) {
    if (auto* tensor = std::get_if<Tensor>(&argument.value)) *tensor = tensor->WithDims(plain);
    if (auto* dim = std::get_if<Dim>(&argument.value)) *dim = plain(*dim);
    if (auto* list = std::get_if<Argument::List>(&argument.value))
      RemoveDynamicAxes(*list, recording);
    if (auto* slice = std::get_if<Argument::Slice>(&argument.value))
      RemoveDynamicAxes(slice->bounds, recording);
  }
}

}  // namespace
}  // namespace ops

int64_t FindOp(absl::string_view name) {
  const absl::Span<const ops::Entry> entries = ops::Entries();
  for (int64_t op = 0; op < std::ssize(entries); ++op) {
    if (name == entries[op].name) return op;
  }
  return -1;
}

absl::StatusOr<std::vector<Tensor>> ApplyOp(Tracer& tracer, int64_t op,
                                            absl::Span<const Argument> arguments) {
  const absl::Span<const ops::Entry> entries = ops::Entries();
  if (op < 0 || op >= std::ssize(entries)) return ValueError("no op has the number ", op);
  absl::StatusOr<std::vector<Tensor>> results = ops::ApplyAnnotated(entries[op], tracer, arguments);
  if (results.ok() || tracer.outermost() == nullptr || !tracer.outermost()->has_dynamic_axes())
    return results;
  // Plain code may manage where a symbol does not, as when a size of 1 broadcasts.
  Argument::List plain(arguments.begin(), arguments.end());
  ops::RemoveDynamicAxes(plain, *tracer.outermost());
  return ops::ApplyAnnotated(entries[op], tracer, plain);
}

}  // namespace rondel
