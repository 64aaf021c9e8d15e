#include "testsuite/adapters/c/apply_op.h"

#include <cmath>

#include "rondel_ops.h"

namespace rondel::suite {
namespace {

void AppendWords(const List& items, std::vector<rd_value>& words) {
  for (const Value& item : items) {
    words.push_back(ToWord(item));
    if (const auto* list = std::get_if<List>(&item)) AppendWords(*list, words);
    if (const auto* slice = std::get_if<Slice>(&item)) AppendWords(slice->parts, words);
  }
}

}  // namespace

Value ApplyOp(const Evaluator& evaluator, const Form& form) {
  List arguments;
  for (const Form& argument : form.From(1)) arguments.push_back(evaluator.Evaluate(argument[0]));
  return CallTyped(evaluator, form[0].text, arguments);
}

rd_tensor ToTensor(const Value& value) { return value.Is<None>() ? 0 : value.As<Tensor>().id; }

int64_t ToInteger(const Value& value) {
  if (value.Is<None>()) return RD_NONE;
  if (value.Is<bool>()) return value.As<bool>() ? 1 : 0;
  if (value.Is<DType>()) return value.As<DType>().id;
  return value.Is<Tensor>() ? ToTensor(value) : ToDim(value);
}

double ToReal(const Value& value) {
  if (value.Is<None>()) return NAN;
  return value.Is<double>() ? value.As<double>() : static_cast<double>(value.As<int64_t>());
}

rd_value ToWord(const Value& value) {
  if (value.Is<None>()) return rd_value_none();
  if (value.Is<Tensor>()) return rd_value_of_tensor(ToTensor(value));
  if (value.Is<bool>()) return rd_value_of_bool(value.As<bool>() ? 1 : 0);
  if (value.Is<uint64_t>()) return rd_value_of_uint(value.As<uint64_t>());
  if (value.Is<double>()) return rd_value_of_float(value.As<double>());
  if (value.Is<Symbolic>()) return rd_value_of_dim(ToDim(value));
  if (value.Is<List>()) return rd_value_list(std::ssize(std::get<List>(value)));
  if (value.Is<Slice>()) return rd_value_slice();
  if (value.Is<Ellipsis>()) return rd_value_ellipsis();
  return rd_value_of_int(value.As<int64_t>());
}

Numbers::Numbers(const Value& value) : is_none_(value.Is<None>()) {
  if (!is_none_) Append(value);
}

const int64_t* Numbers::data() const {
  static constexpr int64_t kNotNull = 0;
  if (is_none_) return nullptr;
  return numbers_.empty() ? &kNotNull : numbers_.data();
}

void Numbers::Append(const Value& value) {
  if (const auto* list = std::get_if<List>(&value)) {
    for (const Value& item : *list) Append(item);
  } else {
    numbers_.push_back(ToInteger(value));
  }
}

std::vector<rd_value> IndexWords(const Value& index) {
  std::vector<rd_value> words;
  AppendWords(index.As<List>(), words);
  return words;
}

}  // namespace rondel::suite
