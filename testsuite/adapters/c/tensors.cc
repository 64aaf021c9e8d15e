// The forms that make, inspect and exchange tensors.
#include <cstring>

#include "absl/strings/str_cat.h"
#include "testsuite/adapters/c/apply_op.h"
#include "testsuite/adapters/c/evaluator.h"

namespace rondel::suite {
namespace {

rd_spec SpecOf(const Evaluator& e, const Form& tensor) {
  rd_spec spec = {};
  rd_tensor_spec(e.scope, e.Get<Tensor>(tensor).id, &spec);
  e.CheckScope();
  return spec;
}

Value MakeTensor(const Evaluator& e, const Form& form) {
  const auto array = e.Get<Array>(form[0]);
  rd_array view = array.View();
  view.spec.device = e.Get<int64_t>(form[1]);
  return Tensor{rd_tensor_from_array(e.scope, &view)};
}

template <typename Element>
Element First(const Array& array) {
  Element element{};
  std::memcpy(&element, array.bytes->data(), sizeof(element));
  return element;
}

Value Number(const Evaluator& e, const Form& form) {
  const Array array = Read(e, e.Get<Tensor>(form[0]));
  if (array.spec.dtype == RD_FLOAT32) return static_cast<double>(First<float>(array));
  if (array.spec.dtype == RD_INT64) return First<int64_t>(array);
  return First<uint8_t>(array) != 0;
}

Value Shape(const Evaluator& e, const Form& form) {
  const rd_spec spec = SpecOf(e, form[0]);
  List shape;
  for (int64_t axis = 0; axis < spec.rank; ++axis) shape.push_back(FromDim(spec.shape[axis]));
  return shape;
}

Value Same(const Evaluator& e, const Form& form) {
  const auto first = e.Get<Tensor>(form[0]);
  return first.id == e.Get<Tensor>(form[1]).id;
}

Value Keep(const Evaluator& e, const Form& form) {
  const auto tensor = e.Get<Tensor>(form[0]);
  if (rd_keep(e.scope, tensor.id) == RD_OK) e.shared->handles.Add(tensor.id);
  return tensor;
}

Value Symbol(const Evaluator& e, const Form& form) {
  const List parts = e.EvaluateAll(form.From(0));
  rd_dim dim = 0;
  rd_error error;
  Check(rd_dim_symbol(parts.at(0).As<std::string>().c_str(), parts.at(1).As<int64_t>(),
                      parts.at(2).As<int64_t>(), &dim, &error),
        error);
  return FromDim(dim);
}

Value Bind(const Evaluator& e, const Form& form) {
  rd_dim dim = ToDim(e.Evaluate(form[0]));
  rd_dim_bind(e.scope, dim, e.Get<int64_t>(form[1]), &dim);
  return FromDim(dim);
}

Value Seed(const Evaluator& e, const Form& form) {
  rd_manual_seed(e.scope, e.Get<int64_t>(form[0]));
  return {};
}

Value LoadSafetensors(const Evaluator& e, const Form& form) {
  rd_load_safetensors(e.scope, e.Get<std::string>(form[0]).c_str());
  e.CheckScope();
  std::map<std::string, Tensor> sorted;
  for (int64_t i = 0; i < rd_result_count(e.scope); ++i) {
    sorted[rd_result_name(e.scope, i)] = {rd_result(e.scope, i)};
  }
  List pairs;
  for (const auto& [name, tensor] : sorted) pairs.emplace_back(List{name, tensor});
  return pairs;
}

Value ExportTensor(const Evaluator& e, const Form& form) {
  void* exported = rd_tensor_to_dlpack(e.scope, e.Get<Tensor>(form[0]).id);
  e.CheckScope();
  return Export(static_cast<DLManagedTensorVersioned*>(exported),
                [](DLManagedTensorVersioned* self) { self->deleter(self); });
}

Value Import(const Evaluator& e, const Form& form) {
  return Tensor{rd_tensor_from_dlpack(e.scope, &e.Get<Export>(form[0])->dl_tensor)};
}

Value Address(const Evaluator& e, const Form& form) {
  const auto exported = e.Get<Export>(form[0]);
  const DLTensor& tensor = exported->dl_tensor;
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset);
}

Value IsReadOnly(const Evaluator& e, const Form& form) {
  return (e.Get<Export>(form[0])->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
}

uint8_t DLPackCode(int64_t dtype) {
  if (dtype == RD_BOOL) return kDLBool;
  if (dtype == RD_BFLOAT16) return kDLBfloat;
  if (dtype >= RD_FLOAT16) return kDLFloat;
  return dtype >= RD_UINT8 ? kDLUInt : kDLInt;
}

Value Wrap(const Evaluator& e, const Form& form) {
  struct Foreign {
    Array array;
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;
    DLManagedTensorVersioned managed;
  };
  const auto foreign = std::make_shared<Foreign>();
  foreign->array = e.Get<Array>(form[0]);
  for (const Value& size : e.Get<List>(form[1])) foreign->shape.push_back(size.As<int64_t>());
  for (const Value& step : e.Get<List>(form[2])) foreign->strides.push_back(step.As<int64_t>());
  const int64_t dtype = foreign->array.spec.dtype;
  foreign->managed.dl_tensor = {
      .data = foreign->array.bytes->data(),
      .device = {kDLCPU, 0},
      .ndim = static_cast<int32_t>(foreign->shape.size()),
      .dtype = {DLPackCode(dtype), static_cast<uint8_t>(8 * rd_dtype_size(dtype)), 1},
      .shape = foreign->shape.data(),
      .strides = foreign->strides.data(),
      .byte_offset = static_cast<uint64_t>(e.Get<int64_t>(form[3]) * rd_dtype_size(dtype))};
  return Export(foreign, &foreign->managed);
}

}  // namespace

Handlers TensorForms() {
  using E = const Evaluator&;
  using F = const Form&;
  return {
      {"op", ApplyOp},
      {"tensor", MakeTensor},
      {"number", Number},
      {"shape", Shape},
      {"dtype-of", [](E e, F form) -> Value { return DType{SpecOf(e, form[0]).dtype}; }},
      {"device-of", [](E e, F form) -> Value { return rd_device_name(SpecOf(e, form[0]).device); }},
      {"same", Same},
      {"keep", Keep},
      {"dim", Symbol},
      {"bind", Bind},
      {"seed", Seed},
      {"load-safetensors", LoadSafetensors},
      {"dlpack-export", ExportTensor},
      {"dlpack-import", Import},
      {"dlpack-address", Address},
      {"dlpack-read-only", IsReadOnly},
      {"dlpack-wrap", Wrap},
  };
}

}  // namespace rondel::suite
