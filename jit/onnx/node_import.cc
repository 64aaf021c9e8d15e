#include "jit/onnx/node_import.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "jit/onnx/literals.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

double NumberOf(const Element& element) {
  if (IsFloat(element.dtype)) return DecodeFloat(element.dtype, *element.bits);
  if (IsUnsigned(element.dtype)) return static_cast<double>(*element.bits);
  return static_cast<double>(DecodeInteger(element.dtype, *element.bits));
}

bool IsOneOrEmpty(const Dim& size) {
  return !size.is_constant() && size.AsSymbol() == nullptr && ProvablyLessEqual(size, 1);
}

absl::StatusOr<Ints> FixAll(NodeContext& n, const std::vector<Dim>& dims) {
  Ints numbers;
  for (const Dim& dim : dims) {
    RD_ASSIGN_OR_RETURN(numbers.emplace_back(), n.Fix(dim));
  }
  return numbers;
}

}  // namespace

NodeImport::NodeImport(Importer& importer, const NodeDef& node, const Frame& frame, int opset,
                       Items inputs)
    : importer_(importer),
      node_(node),
      frame_(frame),
      opset_(opset),
      items_(std::move(inputs)),
      context_(importer.tracer(), node.op.c_str()) {
  values_.reserve(items_.size());
  for (const Item& item : items_) {
    values_.push_back(item.is_tensor() ? importer.Read(item.tensor) : Value());
  }
}

absl::StatusOr<Items> NodeImport::Run(const Row& row) {
  for (int index = 0; index < row.required_inputs; ++index) {
    if (has_input(index)) continue;
    const bool is_missing = item(index).kind == Item::Kind::kNothing;
    return ValueError("input ", index, is_missing ? " is missing" : " is a sequence");
  }
  absl::StatusOr<Items> outputs =
      row.function != nullptr ? RunNumeric(row) : row.structure_function(*this);
  RD_RETURN_IF_ERROR(attribute_error_);
  if (outputs.ok()) RD_RETURN_IF_ERROR(RefuseWhatWasIgnored(row));
  return outputs;
}

absl::Status NodeImport::RefuseWhatWasIgnored(const Row& row) const {
  for (int index = 0; index < input_count(); ++index) {
    const int bits = item(index).packed_bits;
    if (bits == 0 || unpacked_inputs_.contains(index)) continue;
    return UnsupportedError("integers of ", bits, " bits are supported only in quantisation");
  }
  // Those of structure/ read only the attributes that the way they take needs.
  if (row.function == nullptr) return absl::OkStatus();
  for (const Attribute& attribute : node_.attributes) {
    // By ONNX's convention, a tool's own notes start so.
    if (attribute.name.starts_with('_') || read_attributes_.contains(attribute.name) ||
        frame_.Resolve(attribute).attribute == nullptr) {
      continue;
    }
    return ValueError("it has no attribute '", attribute.name, "' in opset ", opset_);
  }
  return absl::OkStatus();
}

int NodeImport::PackedBits(int index) {
  unpacked_inputs_.insert(index);
  return item(index).packed_bits;
}

absl::StatusOr<Shape> NodeImport::WithOnes(Shape shape, const Shape& other) {
  for (size_t i = 1; i <= std::min(shape.size(), other.size()); ++i) {
    Dim& size = shape[shape.size() - i];
    const Dim& rival = other[other.size() - i];
    if (!IsOneOrEmpty(size) || rival == size || rival == 1) continue;
    RD_RETURN_IF_ERROR(context_.RequireEqual(size, 1, [&] {
      return ValueError("an empty axis does not stretch to ", rival.ToString());
    }));
    size = 1;
  }
  return shape;
}

absl::Status NodeImport::LetInputsStretch() {
  for (Value& x : values_) {
    if (!x || std::ranges::none_of(x.shape(), IsOneOrEmpty)) continue;
    // Its neighbours are enough, since a variadic operator takes its inputs in turn.
    const int64_t index = &x - values_.data();
    for (const Value& other : absl::MakeSpan(values_).subspan(std::max<int64_t>(index - 2, 0), 5)) {
      if (!other) continue;
      RD_ASSIGN_OR_RETURN(const Shape shape, WithOnes(x.shape(), other.shape()));
      x = Resized(x, shape);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Items> NodeImport::RunNumeric(const Row& row) {
  RD_RETURN_IF_ERROR(LetInputsStretch());
  for (int index = 0; index < input_count(); ++index) {
    if (has_input(index) || item(index).kind == Item::Kind::kNothing) continue;
    return ValueError("input ", index, " is a sequence");
  }
  RD_ASSIGN_OR_RETURN(const Values values, row.function(*this));
  for (int index = 0; index < std::ssize(values); ++index) {
    if (!values[index] && wants_output(index)) return ValueError("it has no output ", index);
  }
  return Items(values.begin(), values.end());
}

absl::string_view NodeImport::op_type() const {
  return absl::string_view(node_.op).substr(node_.domain.empty() ? 0 : node_.domain.size() + 1);
}

const Item& NodeImport::item(int index) const {
  static const auto* const nothing = new Item;
  return index >= 0 && index < input_count() ? items_[index] : *nothing;
}

Items NodeImport::ItemsFrom(int first) const {
  return Items(items_.begin() + std::min(first, input_count()), items_.end());
}

const Value& NodeImport::input(int index) const {
  static const auto* const nothing = new Value;
  return index >= 0 && index < input_count() ? values_[index] : *nothing;
}

bool NodeImport::wants_output(int index) const {
  return index >= 0 && index < output_count() && !node_.outputs[index].empty();
}

absl::StatusOr<std::vector<Element>> NodeImport::Demand(int index) {
  if (!has_input(index)) return ValueError("input ", index, " is missing");
  return importer_.Demand(input(index), absl::StrCat("the input '", node_.inputs[index], "'"));
}

absl::StatusOr<std::vector<Dim>> NodeImport::InputDims(int index) {
  RD_ASSIGN_OR_RETURN(const std::vector<Element> elements, Demand(index));
  std::vector<Dim> dims;
  for (const Element& element : elements) {
    const std::optional<Dim> dim = element.AsDim();
    if (!dim) return ValueError("input ", index, " must hold whole numbers");
    dims.push_back(*dim);
  }
  return dims;
}

absl::StatusOr<Ints> NodeImport::InputInts(int index) {
  RD_ASSIGN_OR_RETURN(const std::vector<Dim> dims, InputDims(index));
  return FixAll(*this, dims);
}

absl::StatusOr<std::vector<double>> NodeImport::InputFloats(int index) {
  RD_ASSIGN_OR_RETURN(const std::vector<Element> elements, Demand(index));
  std::vector<double> numbers;
  for (Element element : elements) {
    if (!element.bits) {
      RD_ASSIGN_OR_RETURN(const Ints ratio,
                          FixAll(*this, {element.numerator, element.denominator}));
      element = *Element::Ratio(element.dtype, ratio[0], ratio[1]);
    }
    numbers.push_back(NumberOf(element));
  }
  return numbers;
}

std::optional<std::vector<double>> NodeImport::Peek(const Value& value) {
  const std::optional<std::vector<Element>> elements = value ? importer_.Peek(value) : std::nullopt;
  if (!elements) return std::nullopt;
  std::vector<double> numbers;
  for (const Element& element : *elements) {
    if (!element.bits) return std::nullopt;
    numbers.push_back(NumberOf(element));
  }
  return numbers;
}

absl::StatusOr<std::optional<std::vector<Dim>>> NodeImport::DimsOr(int index,
                                                                   absl::string_view attribute) {
  if (has_input(index)) return InputDims(index);
  const std::optional<Ints> numbers = IntList(attribute);
  if (!numbers) return std::nullopt;
  return std::vector<Dim>(numbers->begin(), numbers->end());
}

absl::StatusOr<std::optional<Ints>> NodeImport::IntsOr(int index, absl::string_view attribute) {
  if (has_input(index)) return InputInts(index);
  return IntList(attribute);
}

Frame::Closure NodeImport::Find(absl::string_view name) const {
  const auto found = std::ranges::find(node_.attributes, name, &Attribute::name);
  return found != node_.attributes.end() ? frame_.Resolve(*found) : Frame::Closure();
}

template <typename T>
const T* NodeImport::Get(absl::string_view name, const char* kind) {
  read_attributes_.emplace(name);
  const Attribute* const attribute = Find(name).attribute;
  if (attribute == nullptr) return nullptr;
  const T* const value = std::get_if<T>(&attribute->value);
  if (value == nullptr) {
    attribute_error_.Update(ValueError("the attribute '", name, "' must be ", kind));
  }
  return value;
}

template <typename T>
std::optional<T> NodeImport::Copy(absl::string_view name, const char* kind) {
  const T* const value = Get<T>(name, kind);
  return value != nullptr ? std::optional(*value) : std::nullopt;
}

bool NodeImport::has_attribute(absl::string_view name) const {
  return Find(name).attribute != nullptr;
}

std::optional<int64_t> NodeImport::Int(absl::string_view name) {
  return Copy<int64_t>(name, "an integer");
}
std::optional<double> NodeImport::Float(absl::string_view name) {
  return Copy<double>(name, "a float");
}
std::optional<std::string> NodeImport::String(absl::string_view name) {
  return Copy<std::string>(name, "a string");
}
std::optional<Ints> NodeImport::IntList(absl::string_view name) {
  return Copy<Ints>(name, "a list of integers");
}
std::optional<std::vector<double>> NodeImport::FloatList(absl::string_view name) {
  return Copy<std::vector<double>>(name, "a list of floats");
}
std::optional<std::vector<std::string>> NodeImport::StringList(absl::string_view name) {
  return Copy<std::vector<std::string>>(name, "a list of strings");
}

absl::StatusOr<Value> NodeImport::TensorAttribute(absl::string_view name) {
  const auto* const tensor = Get<TensorDef>(name, "a tensor");
  if (tensor == nullptr) return Value();
  RD_ASSIGN_OR_RETURN(const Item item, importer_.ItemFor(*tensor, /*is_initializer=*/false));
  return importer_.Read(item.tensor);
}

absl::StatusOr<NodeImport::Subgraph> NodeImport::GraphAttribute(absl::string_view name) {
  const auto* const graph = Get<std::shared_ptr<const GraphDef>>(name, "a graph");
  if (graph == nullptr) return ValueError("the attribute '", name, "' is missing");
  return Subgraph{**graph, *Find(name).frame};
}

}  // namespace rondel::onnx
