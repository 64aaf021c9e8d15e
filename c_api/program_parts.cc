// rondel.h: what a program says of itself.
#include <bit>
#include <type_traits>

#include "c_api/boundary.h"
#include "c_api/callee.h"
#include "c_api/object_table.h"
#include "c_api/specs.h"
#include "runtime/program/program.h"

namespace rondel::c_api {
namespace {

using Port = Signature::Port;

static_assert(RD_INPUT_DIM == static_cast<int>(Signature::Kind::kDim) &&
              RD_NODE_TEXT == static_cast<int>(ResultNode::Kind::kText));

struct Ports {
  absl::Span<const Port> ports;
  const char* role;
};

absl::StatusOr<Ports> PortsOf(const Program& program, int64_t part) {
  if (part == RD_PROGRAM_INPUTS) return Ports{program.signature().inputs(), "input"};
  if (part == RD_PROGRAM_OUTPUTS) return Ports{program.signature().outputs(), "output"};
  if (part == RD_PROGRAM_WEIGHTS) return Ports{program.definition().captured, "weight"};
  return ValueError("part ", part,
                    " of a program is neither its inputs, its outputs nor its weights");
}

template <typename Items>
auto ItemAt(const Items& items, int64_t index, const char* role)
    -> absl::StatusOr<std::decay_t<decltype(items[0])>> {
  if (index >= 0 && index < std::ssize(items)) return items[index];
  return IndexError("the program has no ", role, " ", index);
}

absl::StatusOr<Port> PortAt(const Program& program, int64_t part, int64_t index) {
  RD_ASSIGN_OR_RETURN(const Ports found, PortsOf(program, part));
  return ItemAt(found.ports, index, found.role);
}

absl::StatusOr<int64_t> CountOf(const Program& program, int64_t part) {
  if (part == RD_PROGRAM_KERNELS) return program.runner().KernelCount();
  if (part == RD_PROGRAM_NODES) return std::ssize(program.signature().result());
  if (part == RD_PROGRAM_BATCHES) return std::ssize(program.runner().Batches());
  RD_ASSIGN_OR_RETURN(const Ports found, PortsOf(program, part));
  return std::ssize(found.ports);
}

// Its kind and its bits.
std::pair<int64_t, int64_t> WordOf(const std::optional<Number>& number) {
  if (!number) return {RD_VALUE_NONE, 0};
  const auto [dtype, bits] = *number;
  if (IsFloat(dtype)) return {RD_VALUE_FLOAT, std::bit_cast<int64_t>(DecodeFloat(dtype, bits))};
  const int64_t value = DecodeInteger(dtype, bits);
  if (dtype == DType::kBool) return {RD_VALUE_BOOL, value};
  return {IsUnsigned(dtype) && value < 0 ? RD_VALUE_UINT : RD_VALUE_INT, value};
}

absl::StatusOr<int64_t> AttributeOf(BasicScope& scope, const Program& program, int64_t attribute,
                                    int64_t index) {
  if (attribute >= RD_ATTRIBUTE_INPUT_KIND && attribute <= RD_ATTRIBUTE_INPUT_DEFAULT_BITS) {
    RD_ASSIGN_OR_RETURN(const Port input, PortAt(program, RD_PROGRAM_INPUTS, index));
    if (attribute == RD_ATTRIBUTE_INPUT_KIND) return static_cast<int64_t>(input.kind);
    if (attribute == RD_ATTRIBUTE_INPUT_DIM) return DimTo(scope, input.dim);
    const auto [kind, bits] = WordOf(input.default_value);
    return attribute == RD_ATTRIBUTE_INPUT_DEFAULT_KIND ? kind : bits;
  }
  if (attribute == RD_ATTRIBUTE_WEIGHT_IS_STATE) {
    RD_ASSIGN_OR_RETURN(const Port weight, PortAt(program, RD_PROGRAM_WEIGHTS, index));
    return weight.kind == Signature::Kind::kWritable ? 1 : 0;
  }
  if (attribute == RD_ATTRIBUTE_NODE_KIND || attribute == RD_ATTRIBUTE_NODE_VALUE) {
    RD_ASSIGN_OR_RETURN(const ResultNode node, ItemAt(program.signature().result(), index, "node"));
    return attribute == RD_ATTRIBUTE_NODE_KIND ? static_cast<int64_t>(node.kind) : node.value;
  }
  if (attribute == RD_ATTRIBUTE_BATCH_STEPS)
    return ItemAt(program.runner().Batches(), index, "batch");
  return ValueError("no attribute has the number ", attribute);
}

}  // namespace

extern "C" {

RD_API rd_code rd_program_count(rd_scope scope, rd_program program, int64_t part, int64_t* count) {
  return InBasicScope(scope, [&](BasicScope&) -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(count, "count"));
    RD_ASSIGN_OR_RETURN(const auto shown, Callee::Pin(program));
    if (shown.family() != nullptr && (part == RD_PROGRAM_KERNELS || part == RD_PROGRAM_BATCHES)) {
      return NeedsOneProgram(*shown.family());
    }
    RD_ASSIGN_OR_RETURN(*count, CountOf(*shown, part));
    return absl::OkStatus();
  });
}

RD_API const char* rd_program_name(rd_scope scope, rd_program program, int64_t part,
                                   int64_t index) {
  return ValueInBasicScope<const char*>(
      scope, [&](BasicScope& opened) -> absl::StatusOr<const char*> {
        RD_ASSIGN_OR_RETURN(const auto shown, Callee::Pin(program));
        if (part == RD_PROGRAM_NODES) {
          RD_ASSIGN_OR_RETURN(ResultNode node, ItemAt(shown->signature().result(), index, "node"));
          return opened.Lend(std::move(node.text));
        }
        RD_ASSIGN_OR_RETURN(Port port, PortAt(*shown, part, index));
        return opened.Lend(std::move(port.name));
      });
}

RD_API rd_code rd_program_spec(rd_scope scope, rd_program program, int64_t part, int64_t index,
                               rd_spec* spec) {
  return InBasicScope(scope, [&](BasicScope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto shown, Callee::Pin(program));
    RD_ASSIGN_OR_RETURN(const Port port, PortAt(*shown, part, index));
    RD_RETURN_IF_ERROR(SpecTo(opened, port.type, port.device, spec));
    if (shown.family() != nullptr && part == RD_PROGRAM_OUTPUTS) spec->rank = RD_RANK_ABSENT;
    return absl::OkStatus();
  });
}

RD_API rd_code rd_program_find(rd_program program, int64_t part, const char* name, int64_t* index,
                               rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(name, "name"));
    RD_RETURN_IF_ERROR(NotNull(index, "index"));
    RD_ASSIGN_OR_RETURN(const auto shown, Callee::Pin(program));
    RD_ASSIGN_OR_RETURN(const Ports found, PortsOf(*shown, part));
    RD_ASSIGN_OR_RETURN(*index, FindPort(found.ports, name, found.role));
    return absl::OkStatus();
  });
}

RD_API rd_code rd_program_attribute(rd_scope scope, rd_program program, int64_t attribute,
                                    int64_t index, int64_t* value) {
  return InBasicScope(scope, [&](BasicScope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(value, "value"));
    RD_ASSIGN_OR_RETURN(const auto shown, Callee::Pin(program));
    RD_ASSIGN_OR_RETURN(*value, AttributeOf(opened, *shown, attribute, index));
    return absl::OkStatus();
  });
}

RD_API const char* rd_program_target(rd_scope scope, rd_program program) {
  return ValueInBasicScope<const char*>(
      scope, [&](BasicScope& opened) -> absl::StatusOr<const char*> {
        RD_ASSIGN_OR_RETURN(const auto shown, Pin<Program>(program));
        return opened.Lend(shown->definition().target);
      });
}

RD_API const char* rd_program_text(rd_scope scope, rd_program program) {
  return ValueInBasicScope<const char*>(
      scope, [&](BasicScope& opened) -> absl::StatusOr<const char*> {
        RD_ASSIGN_OR_RETURN(const auto shown, Pin<Program>(program));
        return opened.Lend(shown->Text());
      });
}

}  // extern "C"
}  // namespace rondel::c_api
