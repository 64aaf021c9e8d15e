#include "jit/onnx/file/read_model.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "jit/onnx/file/order_nodes.h"
#include "jit/onnx/file/read_tensor.h"
#include "jit/onnx/file/schema.h"
#include "jit/onnx/limits.h"
#include "jit/onnx/operator.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

using Role = TensorReader::Role;
using Names = absl::flat_hash_set<std::string>;

// A message of two bytes on the wire takes a hundred in memory.
struct BoundedAllocator : upb_alloc {
  BoundedAllocator() : upb_alloc{Allocate} {}

  static void* Allocate(upb_alloc* self, void* old, size_t old_size, size_t size, size_t* actual) {
    int64_t& left = static_cast<BoundedAllocator*>(self)->bytes_left;
    left -= static_cast<int64_t>(size);
    if (size > 0 && left < 0) return nullptr;
    return upb_alloc_global.func(&upb_alloc_global, old, old_size, size, actual);
  }

  int64_t bytes_left = kMaxParsedBytes;
};

absl::Status Parse(absl::string_view bytes, onnx_ModelProto* model, upb_Arena* arena) {
  // A subgraph is in an attribute of a node, and the rest is for the messages at both ends.
  constexpr int kMaxDepth = 3 * kMaxNesting + 16;
  const int options = kUpb_DecodeOption_AliasString | upb_DecodeOptions_MaxDepth(kMaxDepth);
  switch (upb_Decode(bytes.data(), bytes.size(), UPB_UPCAST(model), &onnx__ModelProto_msg_init,
                     nullptr, options, arena)) {
    case kUpb_DecodeStatus_Ok:
      if (onnx_ModelProto_has_graph(model)) return absl::OkStatus();
      return ValueError("it is not an ONNX model: it holds no graph");
    case kUpb_DecodeStatus_OutOfMemory:
      return MemoryError("no memory to parse the model, which may take ", kMaxParsedBytes,
                         " bytes");
    case kUpb_DecodeStatus_MaxDepthExceeded:
      return ValueError("the model nests deeper than the limit of ", kMaxNesting);
    default:
      return ValueError("it is not an ONNX model, or it is damaged or cut short");
  }
}

std::vector<std::string> TextsOf(absl::Span<const upb_StringView> views) {
  std::vector<std::string> texts;
  texts.reserve(views.size());
  for (const upb_StringView view : views) texts.push_back(TextOf(view));
  return texts;
}

std::string DomainOf(upb_StringView view) {
  return BytesOf(view) == "ai.onnx" ? std::string() : TextOf(view);
}

std::string OpOf(const std::string& domain, upb_StringView type, upb_StringView overload) {
  return absl::StrCat(domain, domain.empty() ? "" : ".", TextOf(type), overload.size > 0 ? ":" : "",
                      TextOf(overload));
}

void AddOpsets(absl::Span<const onnx_OperatorSetIdProto* const> imports, Opsets& opsets) {
  for (const auto* entry : imports) {
    opsets.try_emplace(DomainOf(onnx_OperatorSetIdProto_domain(entry)),
                       std::clamp<int64_t>(onnx_OperatorSetIdProto_version(entry), 0, INT32_MAX));
  }
}

// Files of the first versions of the format do not say.
int TypeOf(const onnx_AttributeProto* proto) {
  const int type = onnx_AttributeProto_type(proto);
  if (type != onnx_AttributeProto_UNDEFINED) return type;
  if (onnx_AttributeProto_has_f(proto)) return onnx_AttributeProto_FLOAT;
  if (onnx_AttributeProto_has_i(proto)) return onnx_AttributeProto_INT;
  if (onnx_AttributeProto_has_s(proto)) return onnx_AttributeProto_STRING;
  if (onnx_AttributeProto_has_t(proto)) return onnx_AttributeProto_TENSOR;
  if (onnx_AttributeProto_has_g(proto)) return onnx_AttributeProto_GRAPH;
  if (!Each(onnx_AttributeProto_floats, proto).empty()) return onnx_AttributeProto_FLOATS;
  if (!Each(onnx_AttributeProto_strings, proto).empty()) return onnx_AttributeProto_STRINGS;
  return onnx_AttributeProto_INTS;
}

absl::StatusOr<const onnx_TypeProto_Tensor*> TensorTypeOf(const onnx_ValueInfoProto* proto) {
  const onnx_TypeProto* const type = onnx_ValueInfoProto_type(proto);
  if (type == nullptr || onnx_TypeProto_value_case(type) == onnx_TypeProto_value_NOT_SET) {
    return nullptr;
  }
  if (onnx_TypeProto_has_tensor_type(type)) return onnx_TypeProto_tensor_type(type);
  return UnsupportedError("it is a sequence, a map or an optional, and not a dense tensor");
}

absl::Status ReadInputType(const onnx_ValueInfoProto* proto, InputDef& input) {
  RD_ASSIGN_OR_RETURN(const onnx_TypeProto_Tensor* const type, TensorTypeOf(proto));
  if (type == nullptr) return ValueError("it has no type");
  RD_ASSIGN_OR_RETURN(input.dtype, DTypeFromOnnx(onnx_TypeProto_Tensor_elem_type(type)));
  if (!onnx_TypeProto_Tensor_has_shape(type)) {
    return UnsupportedError("the file does not give its rank");
  }
  const auto axes = Each(onnx_TensorShapeProto_dim, onnx_TypeProto_Tensor_shape(type));
  if (axes.size() > kMaxRank) {
    return UnsupportedError("rank ", axes.size(), " is over the limit of ", kMaxRank);
  }
  for (const auto* axis : axes) {
    const bool is_fixed = onnx_TensorShapeProto_Dimension_has_dim_value(axis);
    input.axes.push_back({is_fixed ? onnx_TensorShapeProto_Dimension_dim_value(axis) : -1,
                          TextOf(onnx_TensorShapeProto_Dimension_dim_param(axis))});
  }
  return absl::OkStatus();
}

absl::Status ReadOutputType(const onnx_ValueInfoProto* proto, std::optional<DType>& dtype) {
  RD_ASSIGN_OR_RETURN(const onnx_TypeProto_Tensor* const type, TensorTypeOf(proto));
  if (type == nullptr || onnx_TypeProto_Tensor_elem_type(type) == 0) return absl::OkStatus();
  RD_ASSIGN_OR_RETURN(dtype, DTypeFromOnnx(onnx_TypeProto_Tensor_elem_type(type)));
  return absl::OkStatus();
}

absl::Status About(const char* role, const onnx_ValueInfoProto* proto, const absl::Status& status) {
  if (status.ok()) return status;
  return ErrorKind{status.code()}(role, " '", TextOf(onnx_ValueInfoProto_name(proto)),
                                  "': ", status.message());
}

std::string NameOf(const onnx_TensorProto* proto) {
  return proto != nullptr ? TextOf(onnx_TensorProto_name(proto)) : "";
}
std::string NameOf(const onnx_SparseTensorProto* proto) {
  return NameOf(onnx_SparseTensorProto_values(proto));
}

class ModelReader {
 public:
  explicit ModelReader(const ReadOptions& options) : tensors_(options) {}

  absl::StatusOr<Model> Read(const onnx_ModelProto* proto) {
    Model model;
    AddOpsets(Each(onnx_ModelProto_opset_import, proto), model.opsets);
    const onnx_GraphProto* const graph = onnx_ModelProto_graph(proto);
    const auto outputs = Each(onnx_GraphProto_output, graph);
    RD_ASSIGN_OR_RETURN(model.graph, ReadGraph(graph));
    if (!model.graph.captures.empty()) {
      return ValueError("nothing defines '", model.graph.captures.front(), "'");
    }
    if (outputs.empty()) return ValueError("the model has no outputs");
    if (std::max(model.graph.inputs.size(), outputs.size()) > kMaxPorts) {
      return ValueError("the model has over the limit of ", kMaxPorts, " inputs or outputs");
    }
    const Names inputs(model.graph.inputs.begin(), model.graph.inputs.end());
    for (const auto* info : Each(onnx_GraphProto_input, graph)) {
      InputDef input = {TextOf(onnx_ValueInfoProto_name(info))};
      if (!inputs.contains(input.name)) continue;
      if (input.name.empty()) return ValueError("an input has no name");
      input.refusal = About("input", info, ReadInputType(info, input));
      model.inputs.push_back(std::move(input));
    }
    for (const auto* info : outputs) {
      const absl::Status read = ReadOutputType(info, model.output_dtypes.emplace_back());
      model.output_refusal.Update(About("output", info, read));
    }
    for (const auto* function : Each(onnx_ModelProto_functions, proto)) {
      RD_RETURN_IF_ERROR(AddFunction(function, model));
    }
    model.weights = tensors_.TakeWeights();
    return model;
  }

 private:
  absl::Status AddFunction(const onnx_FunctionProto* proto, Model& model) {
    const std::string op = OpOf(DomainOf(onnx_FunctionProto_domain(proto)),
                                onnx_FunctionProto_name(proto), onnx_FunctionProto_overload(proto));
    FunctionDef function;
    AddOpsets(Each(onnx_FunctionProto_opset_import, proto), function.opsets);
    function.body.inputs = TextsOf(Each(onnx_FunctionProto_input, proto));
    function.body.outputs = TextsOf(Each(onnx_FunctionProto_output, proto));
    RD_ASSIGN_OR_RETURN(function.body.nodes, ReadNodes(Each(onnx_FunctionProto_node, proto)));
    RD_RETURN_IF_ERROR(OrderNodes(function.body, {}).status());
    if (!function.body.captures.empty()) {
      return ValueError("nothing in function ", op, " defines '", function.body.captures[0], "'");
    }
    for (const auto* attribute : Each(onnx_FunctionProto_attribute_proto, proto)) {
      RD_ASSIGN_OR_RETURN(function.defaults.emplace_back(), ReadAttribute(attribute, ""));
    }
    if (model.functions.try_emplace(op, std::move(function)).second) return absl::OkStatus();
    return ValueError("function ", op, " is defined twice");
  }

  absl::StatusOr<GraphDef> ReadGraph(const onnx_GraphProto* proto) {
    const auto dense = Each(onnx_GraphProto_initializer, proto);
    const auto sparse = Each(onnx_GraphProto_sparse_initializer, proto);
    Names initializers;
    for (const auto* tensor : dense) initializers.insert(NameOf(tensor));
    for (const auto* tensor : sparse) initializers.insert(NameOf(tensor));
    GraphDef graph;
    for (const auto* info : Each(onnx_GraphProto_input, proto)) {
      std::string name = TextOf(onnx_ValueInfoProto_name(info));
      if (!initializers.contains(name)) graph.inputs.push_back(std::move(name));
    }
    for (const auto* info : Each(onnx_GraphProto_output, proto)) {
      graph.outputs.push_back(TextOf(onnx_ValueInfoProto_name(info)));
    }
    RD_ASSIGN_OR_RETURN(graph.nodes, ReadNodes(Each(onnx_GraphProto_node, proto)));
    RD_ASSIGN_OR_RETURN(Names needed, OrderNodes(graph, initializers));
    RD_RETURN_IF_ERROR(AddInitializers(sparse, needed, graph));
    RD_RETURN_IF_ERROR(AddInitializers(dense, needed, graph));
    return graph;
  }

  // Of two with one name, the last counts.
  template <typename Protos>
  absl::Status AddInitializers(const Protos& protos, Names& needed, GraphDef& graph) {
    for (auto proto = protos.rbegin(); proto != protos.rend(); ++proto) {
      std::string name = NameOf(*proto);
      if (needed.erase(name) == 0) continue;
      RD_ASSIGN_OR_RETURN(graph.initializers.emplace_back(),
                          tensors_.Read(*proto, std::move(name), Role::kInitializer));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<NodeDef>> ReadNodes(absl::Span<const onnx_NodeProto* const> protos) {
    node_count_ += std::ssize(protos);
    if (node_count_ > kMaxNodes) {
      return ValueError("the model has over the limit of ", kMaxNodes, " nodes");
    }
    std::vector<NodeDef> nodes;
    for (const auto* proto : protos) {
      NodeDef& node = nodes.emplace_back();
      node.domain = DomainOf(onnx_NodeProto_domain(proto));
      node.op = OpOf(node.domain, onnx_NodeProto_op_type(proto), onnx_NodeProto_overload(proto));
      node.inputs = TextsOf(Each(onnx_NodeProto_input, proto));
      node.outputs = TextsOf(Each(onnx_NodeProto_output, proto));
      const std::string result = node.outputs.empty() ? "" : node.outputs.front();
      node.name = TextOf(onnx_NodeProto_name(proto));
      if (node.name.empty()) node.name = result;
      for (const auto* attribute : Each(onnx_NodeProto_attribute, proto)) {
        RD_ASSIGN_OR_RETURN(node.attributes.emplace_back(), ReadAttribute(attribute, result));
      }
    }
    return nodes;
  }

  absl::StatusOr<Attribute> ReadAttribute(const onnx_AttributeProto* proto,
                                          const std::string& tensor_name) {
    Attribute attribute = {TextOf(onnx_AttributeProto_name(proto)),
                           TextOf(onnx_AttributeProto_ref_attr_name(proto))};
    if (!attribute.reference.empty()) return attribute;
    auto& value = attribute.value;
    const int type = TypeOf(proto);
    if (type == onnx_AttributeProto_INT) {
      value = onnx_AttributeProto_i(proto);
    } else if (type == onnx_AttributeProto_FLOAT) {
      value = static_cast<double>(onnx_AttributeProto_f(proto));
    } else if (type == onnx_AttributeProto_STRING) {
      value = TextOf(onnx_AttributeProto_s(proto));
    } else if (type == onnx_AttributeProto_INTS) {
      const auto numbers = Each(onnx_AttributeProto_ints, proto);
      value = std::vector<int64_t>(numbers.begin(), numbers.end());
    } else if (type == onnx_AttributeProto_FLOATS) {
      const auto numbers = Each(onnx_AttributeProto_floats, proto);
      value = std::vector<double>(numbers.begin(), numbers.end());
    } else if (type == onnx_AttributeProto_STRINGS) {
      value = TextsOf(Each(onnx_AttributeProto_strings, proto));
    } else if (type == onnx_AttributeProto_TENSOR) {
      RD_ASSIGN_OR_RETURN(
          value, tensors_.Read(onnx_AttributeProto_t(proto), tensor_name, Role::kAttribute));
    } else if (type == onnx_AttributeProto_SPARSE_TENSOR &&
               onnx_AttributeProto_has_sparse_tensor(proto)) {
      const onnx_SparseTensorProto* const sparse = onnx_AttributeProto_sparse_tensor(proto);
      RD_ASSIGN_OR_RETURN(value, tensors_.Read(sparse, tensor_name, Role::kAttribute));
    } else if (type == onnx_AttributeProto_GRAPH && onnx_AttributeProto_has_g(proto)) {
      RD_ASSIGN_OR_RETURN(GraphDef graph, ReadGraph(onnx_AttributeProto_g(proto)));
      value = std::make_shared<const GraphDef>(std::move(graph));
    }
    return attribute;
  }

  TensorReader tensors_;
  int64_t node_count_ = 0;
};

}  // namespace

absl::StatusOr<Model> ReadModel(absl::string_view bytes, const ReadOptions& options) {
  if (bytes.empty()) return ValueError("it is not an ONNX model: it is empty");
  if (std::ssize(bytes) > kMaxFileBytes) {
    return ValueError("its ", bytes.size(), " bytes are over the limit of ", kMaxFileBytes,
                      "; a larger model keeps its weights as external data");
  }
  BoundedAllocator allocator;
  upb_Arena* const arena = upb_Arena_Init(nullptr, 0, &allocator);
  if (arena == nullptr) return MemoryError("no memory to parse the model");
  const absl::Cleanup free_arena = [&] { upb_Arena_Free(arena); };
  onnx_ModelProto* const proto = onnx_ModelProto_new(arena);
  if (proto == nullptr) return MemoryError("no memory to parse the model");
  RD_RETURN_IF_ERROR(Parse(bytes, proto, arena));
  return ModelReader(options).Read(proto);
}

}  // namespace rondel::onnx
