#include "jit/text/parse.h"

#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "jit/graph/build.h"
#include "jit/graph/regions.h"
#include "jit/graph/verify.h"
#include "runtime/errors.h"

namespace rondel {
namespace text {
namespace {

// A node takes a few hundred bytes of memory, and as few as ten of text.
constexpr size_t kMaxTextBytes = size_t{1} << 28;

template <typename Enum>
std::optional<Enum> Named(absl::string_view name, int count) {
  for (int number = 0; number < count; ++number) {
    if (name == NameOf(static_cast<Enum>(number))) return static_cast<Enum>(number);
  }
  return std::nullopt;
}

std::optional<Operation> OperationNamed(absl::string_view name) {
  if (const auto op = Named<ScalarOp>(name, kScalarOpCount)) return {{Opcode::kMap, {}, *op}};
  const std::optional<Opcode> opcode = Named<Opcode>(name, kOpcodeCount);
  if (!opcode || *opcode <= Opcode::kBuffer || *opcode == Opcode::kMap) return std::nullopt;
  return {{*opcode, {}}};
}

bool IsReduction(Opcode opcode) { return opcode >= Opcode::kReduce && opcode <= Opcode::kScan; }

// Kernels rely on more of these than the verifier knows.
bool IsLowered(const Operation& operation, absl::Span<const Value> operands) {
  const Opcode opcode = operation.opcode;
  return opcode == Opcode::kMergeRuns || opcode == Opcode::kPackedMatMul ||
         opcode == Opcode::kTiledMatMul || opcode == Opcode::kWinogradConv ||
         opcode == Opcode::kStrided || opcode == Opcode::kMaskedGather ||
         (opcode == Opcode::kScatter && (operation.ints[0] > 1 || operands.size() > 3));
}

std::optional<uint64_t> FloatBits(absl::string_view word, DType dtype) {
  double value = 0;
  float narrow = 0;
  // Rounding twice could miss the nearest float32.
  if (!absl::SimpleAtod(word, &value) || !absl::SimpleAtof(word, &narrow)) return std::nullopt;
  const uint64_t bits = EncodeFloat(dtype, dtype == DType::kFloat32 ? narrow : value);
  const bool overflows =
      std::isinf(DecodeFloat(dtype, bits)) && word.find_first_of("iI") == word.npos;
  return overflows ? std::nullopt : std::optional(bits);
}

std::optional<uint64_t> ElementBits(absl::string_view word, DType dtype) {
  uint64_t bits = 0;
  if (dtype == DType::kBool && (word == "true" || word == "false")) return word == "true";
  if (absl::StartsWithIgnoreCase(word, "0x")) {
    const DType carrier = dtype == DType::kBool ? dtype : UnsignedOfSize(SizeOf(dtype));
    if (absl::SimpleHexAtoi(word, &bits) && bits <= MaxInteger(carrier)) return bits;
    return std::nullopt;
  }
  if (IsFloat(dtype)) return FloatBits(word, dtype);
  if (absl::SimpleAtoi(word, &bits) && bits <= MaxInteger(dtype)) return bits;
  int64_t value = 0;
  if (absl::SimpleAtoi(word, &value) && value <= 0 && value >= MinInteger(dtype)) {
    return EncodeInteger(dtype, value);
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<uint64_t> ReadElement(Scanner& scanner, DType dtype) {
  const size_t start = scanner.offset();
  RD_ASSIGN_OR_RETURN(const absl::string_view word, scanner.Word("a number", "+-."));
  if (const std::optional<uint64_t> bits = ElementBits(word, dtype)) return *bits;
  return scanner.ErrorAt(start, absl::StrCat(Quoted(word), " is no value of ", NameOf(dtype)));
}

absl::StatusOr<Graph> GraphParser::Parse() {
  if (scanner_.size() > kMaxTextBytes) {
    return scanner_.ErrorAt(0, absl::StrCat("the text is over ", kMaxTextBytes >> 20, " MiB long"));
  }
  RD_ASSIGN_OR_RETURN(Graph graph, ParseBlock(top_));
  RD_RETURN_IF_ERROR(Accept(scanner_.offset(), "the graph", VerifyOutsideKernels(graph)));
  return graph;
}

absl::StatusOr<Graph> GraphParser::ParseBlock(Block& block) {
  for (;;) {
    if (scanner_.Sees("%")) {
      RD_RETURN_IF_ERROR(ParseDefinition(block));
    } else if (scanner_.TakeKeyword("output")) {
      RD_RETURN_IF_ERROR(ParseOutput(block));
    } else if (scanner_.TakeKeyword("dim")) {
      RD_RETURN_IF_ERROR(dims_.Declare());
    } else {
      return Graph(std::move(block.inputs), std::move(block.outputs));
    }
  }
}

absl::Status GraphParser::ParseDefinition(Block& block) {
  const size_t start = scanner_.offset();
  RD_RETURN_IF_ERROR(scanner_.Expect("%"));
  RD_ASSIGN_OR_RETURN(const absl::string_view name, scanner_.Word("a value's name"));
  if (block.values.contains(name)) {
    return scanner_.ErrorAt(start, absl::StrCat("the value ", Quoted(name), " is defined twice"));
  }
  std::optional<TensorType> type;
  if (scanner_.Take(":")) {
    RD_ASSIGN_OR_RETURN(type, ReadType());
  }
  RD_RETURN_IF_ERROR(scanner_.Expect("="));
  const size_t op_start = scanner_.offset();
  RD_ASSIGN_OR_RETURN(const absl::string_view word, scanner_.Word("an operation"));
  const bool is_input = word == "input" || word == "weight";
  std::optional<Operation> operation = OperationNamed(word);
  if (!is_input && !operation) {
    return scanner_.ErrorAt(op_start, absl::StrCat("there is no operation ", Quoted(word)));
  }
  if (type.has_value() == (!is_input && HasRegions(operation->opcode))) {
    return scanner_.ErrorAt(start, type ? absl::StrCat(word, " has no type, but its results do")
                                        : "the value needs a type, as in '%x: float32[2, 3] ='");
  }
  RD_RETURN_IF_ERROR(scanner_.Expect("("));
  Value value;
  if (is_input) {
    RD_ASSIGN_OR_RETURN(value, ParseInput(block, *std::move(type), word == "weight"));
    RD_RETURN_IF_ERROR(Accept(start, word, Verify(value->operation(), {}, &doubts_)));
  } else {
    operation->type = type.value_or(NoElements());
    RD_ASSIGN_OR_RETURN(value, ParseNode(block, op_start, *std::move(operation)));
  }
  if (block.depth == 0) definitions_[value.node()] = {name, start};
  block.values.emplace(name, std::move(value));
  return absl::OkStatus();
}

absl::StatusOr<Value> GraphParser::ParseInput(Block& block, TensorType type, bool is_weight) {
  if (is_weight && block.depth > 0) {
    return scanner_.ErrorAt(scanner_.offset(), "a region takes a weight as one of its inputs");
  }
  RD_RETURN_IF_ERROR(scanner_.Expect(")"));
  RD_ASSIGN_OR_RETURN(const Device device, ReadPlace());
  Value parameter = build::Parameter(std::move(type));
  block.input_of[parameter.node()] = static_cast<int>(block.inputs.size());
  block.inputs.push_back({parameter, is_weight, device});
  block.is_replaced.push_back(false);
  return parameter;
}

absl::StatusOr<Value> GraphParser::ParseNode(const Block& block, size_t start,
                                             Operation operation) {
  const Opcode opcode = operation.opcode;
  const char* name = opcode == Opcode::kMap ? NameOf(operation.scalar_op) : NameOf(opcode);
  // No reduction has this one, so it shows that none has been read.
  if (IsReduction(opcode)) operation.scalar_op = ScalarOp::kSelect;
  std::vector<Value> operands;
  while (!scanner_.Take(")")) {
    RD_RETURN_IF_ERROR(ParseArgument(block, operation, operands));
    if (!scanner_.Take(",") && !scanner_.Sees(")")) return scanner_.Expected("',' or ')'");
  }
  if (IsReduction(opcode) && operation.scalar_op == ScalarOp::kSelect) {
    return scanner_.ErrorAt(start, absl::StrCat(name, " needs one of add, mul, max and min"));
  }
  if (HasRegions(opcode)) RD_RETURN_IF_ERROR(ParseRegions(block, operation));
  RD_RETURN_IF_ERROR(Accept(start, name, VerifyOn(operation, operands, &doubts_)));
  if (needs_ != nullptr && IsLowered(operation, operands)) {
    return scanner_.ErrorAt(start, absl::StrCat("only the compiler may use such a ", name));
  }
  return Value(std::move(operation), operands);
}

absl::Status GraphParser::ParseArgument(const Block& block, Operation& operation,
                                        std::vector<Value>& operands) {
  const size_t start = scanner_.offset();
  if (scanner_.Sees("%")) {
    RD_ASSIGN_OR_RETURN(operands.emplace_back(), ReadValue(block));
  } else if (scanner_.Sees("[") && operation.dims.empty()) {
    RD_ASSIGN_OR_RETURN(operation.dims, dims_.ReadList());
  } else if (scanner_.Sees("\"") && operation.text.empty()) {
    RD_ASSIGN_OR_RETURN(operation.text, scanner_.String());
  } else if (operation.ints.empty() && scanner_.Take("{")) {
    while (!scanner_.Take("}")) {
      RD_ASSIGN_OR_RETURN(operation.ints.emplace_back(), scanner_.Integer());
      if (!scanner_.Take(",") && !scanner_.Sees("}")) return scanner_.Expected("',' or '}'");
    }
  } else {
    RD_RETURN_IF_ERROR(ParseWord(operation));
  }
  return scanner_.offset() > start ? absl::OkStatus() : scanner_.Expected("an operand or ')'");
}

// Reads the bare argument that a few operations have, and nothing for the others.
absl::Status GraphParser::ParseWord(Operation& operation) {
  const size_t start = scanner_.offset();
  if (IsReduction(operation.opcode) && operation.scalar_op == ScalarOp::kSelect) {
    RD_ASSIGN_OR_RETURN(const absl::string_view word, scanner_.Word("add, mul, max or min"));
    const std::optional<ScalarOp> op = Named<ScalarOp>(word, kScalarOpCount);
    if (!op) return scanner_.ErrorAt(start, absl::StrCat("there is no operation ", Quoted(word)));
    operation.scalar_op = *op;
  } else if (operation.opcode == Opcode::kConstant && operation.ints.empty()) {
    RD_ASSIGN_OR_RETURN(const uint64_t bits, ReadElement(scanner_, operation.type.dtype));
    operation.ints = {static_cast<int64_t>(bits)};
  } else if (operation.opcode == Opcode::kTransfer && operation.ints.empty()) {
    RD_ASSIGN_OR_RETURN(const Device device, ReadDevice());
    operation.ints = {static_cast<int64_t>(device)};
  } else if (operation.opcode == Opcode::kCustom && operation.ints.empty()) {
    RD_ASSIGN_OR_RETURN(const absl::string_view access, scanner_.Word("the op's access"));
    operation.ints.assign(access.begin(), access.end());
  }
  return absl::OkStatus();
}

absl::Status GraphParser::ParseRegions(const Block& block, Operation& operation) {
  if (block.depth == kMaxRegionDepth) {
    return scanner_.ErrorAt(scanner_.offset(),
                            absl::StrCat("regions nest over ", kMaxRegionDepth, " deep"));
  }
  for (int i = 0; i < (operation.opcode == Opcode::kCond ? 2 : 1); ++i) {
    if (i > 0) RD_RETURN_IF_ERROR(scanner_.ExpectKeyword("else"));
    RD_RETURN_IF_ERROR(scanner_.Expect("{"));
    Block inner = {.depth = block.depth + 1};
    RD_ASSIGN_OR_RETURN(Graph graph, ParseBlock(inner));
    if (!scanner_.Take("}")) return scanner_.Expected("a value, 'output' or '}'");
    operation.regions.push_back(std::make_shared<const Graph>(std::move(graph)));
  }
  return absl::OkStatus();
}

absl::Status GraphParser::ParseOutput(Block& block) {
  const size_t start = scanner_.offset();
  Graph::Output output;
  RD_ASSIGN_OR_RETURN(output.value, ReadValue(block));
  if (scanner_.TakeKeyword("replaces")) {
    RD_ASSIGN_OR_RETURN(output.replaces, ReadInput(block));
    if (block.is_replaced[output.replaces]) {
      return scanner_.ErrorAt(start, "another output replaces that input");
    }
    block.is_replaced[output.replaces] = true;
  }
  RD_ASSIGN_OR_RETURN(output.device, ReadPlace());
  RD_RETURN_IF_ERROR(Accept(start, "output", VerifyOutput(output, block.inputs, &doubts_)));
  block.outputs.push_back(std::move(output));
  return absl::OkStatus();
}

absl::StatusOr<Value> GraphParser::ReadValue(const Block& block) {
  const size_t start = scanner_.offset();
  if (!scanner_.Take("%")) return scanner_.Expected("a value, such as '%0'");
  RD_ASSIGN_OR_RETURN(const absl::string_view name, scanner_.Word("a value's name"));
  if (const auto found = block.values.find(name); found != block.values.end()) return found->second;
  return scanner_.ErrorAt(start, absl::StrCat("the value ", Quoted(name), " is not defined above",
                                              block.depth > 0 ? " in this region" : ""));
}

absl::StatusOr<int> GraphParser::ReadInput(const Block& block) {
  const size_t start = scanner_.offset();
  RD_ASSIGN_OR_RETURN(const Value value, ReadValue(block));
  const auto found = block.input_of.find(value.node());
  if (found == block.input_of.end()) return scanner_.ErrorAt(start, "the value is not an input");
  return found->second;
}

absl::StatusOr<TensorType> GraphParser::ReadType() {
  const size_t start = scanner_.offset();
  RD_ASSIGN_OR_RETURN(const absl::string_view word, scanner_.Word("a dtype"));
  const std::optional<DType> dtype = Named<DType>(word, kDTypeCount);
  if (!dtype) return scanner_.ErrorAt(start, absl::StrCat("there is no dtype ", Quoted(word)));
  RD_ASSIGN_OR_RETURN(Shape shape, dims_.ReadShape());
  return TensorType{*dtype, std::move(shape)};
}

absl::StatusOr<Device> GraphParser::ReadDevice() {
  const size_t start = scanner_.offset();
  RD_ASSIGN_OR_RETURN(const absl::string_view word, scanner_.Word("a device", ":"));
  absl::StatusOr<Device> device = ParseDevice(word);
  if (device.ok()) return device;
  return scanner_.ErrorAt(start, absl::StrCat("there is no device ", Quoted(word)));
}

absl::StatusOr<Device> GraphParser::ReadPlace() {
  return scanner_.TakeKeyword("on") ? ReadDevice() : Device::kCpu;
}

absl::Status GraphParser::Accept(size_t start, absl::string_view what,
                                 const absl::Status& verdict) {
  if (!verdict.ok()) return scanner_.ErrorAt(start, absl::StrCat(what, ": ", verdict.message()));
  for (Dim& doubt : doubts_) {
    if (needs_ != nullptr) needs_->push_back({std::move(doubt), scanner_.LineOf(start)});
  }
  doubts_.clear();
  return absl::OkStatus();
}

}  // namespace text

absl::StatusOr<Graph> ParseGraph(absl::string_view text) {
  text::GraphParser parser(text);
  RD_ASSIGN_OR_RETURN(Graph graph, parser.Parse());
  if (parser.scanner().at_end()) return graph;
  return parser.scanner().Expected("a value, 'output' or 'dim'");
}

}  // namespace rondel
