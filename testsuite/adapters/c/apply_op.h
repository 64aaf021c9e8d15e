// Turns the values of an `op` form into the arguments of a function of rondel_ops.h.
#pragma once

#include <string_view>
#include <vector>

#include "testsuite/adapters/c/evaluator.h"

namespace rondel::suite {

// Evaluates an `op` form.
Value ApplyOp(const Evaluator& evaluator, const Form& form);

// Calls the op's typed function. Generated from the op table.
Value CallTyped(const Evaluator& evaluator, std::string_view name, const List& arguments);

// Each of these also takes none, and spells it as rondel_ops.h asks.
rd_tensor ToTensor(const Value& value);
int64_t ToInteger(const Value& value);
double ToReal(const Value& value);
rd_value ToWord(const Value& value);

// The flat list that a number, a list or a list of pairs stands for.
class Numbers {
 public:
  explicit Numbers(const Value& value);

  // Null for none, and only then.
  const int64_t* data() const;
  int64_t size() const { return std::ssize(numbers_); }

 private:
  void Append(const Value& value);

  bool is_none_;
  std::vector<int64_t> numbers_;
};

std::vector<rd_value> IndexWords(const Value& index);

}  // namespace rondel::suite
