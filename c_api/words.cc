#include "c_api/words.h"

#include <utility>

#include "c_api/convert.h"
#include "jit/ops/apply.h"

namespace rondel::c_api {
namespace {

// Turns the flat words back into nested arguments.
class WordReader {
 public:
  WordReader(absl::Span<const rd_value> words,
             absl::FunctionRef<absl::StatusOr<Tensor>(int64_t)> tensor_of)
      : words_(words), tensor_of_(tensor_of) {}

  absl::StatusOr<Argument::List> ReadAll() {
    Argument::List arguments;
    while (!words_.empty()) {
      RD_ASSIGN_OR_RETURN(arguments.emplace_back(), Read(0));
    }
    return arguments;
  }

 private:
  absl::StatusOr<Argument::List> ReadItems(int64_t count, int depth) {
    if (depth >= kMaxArgumentDepth) {
      return ValueError("an argument nests deeper than the limit of ", kMaxArgumentDepth);
    }
    Argument::List items;
    for (int64_t i = 0; i < count && !words_.empty(); ++i) {
      RD_ASSIGN_OR_RETURN(items.emplace_back(), Read(depth + 1));
    }
    if (std::ssize(items) == count) return items;
    return ValueError("a list claims ", count, " items, but ", items.size(), " follow");
  }

  absl::StatusOr<Argument> Read(int depth) {
    const rd_value& word = words_.front();
    words_.remove_prefix(1);
    Argument argument;
    switch (word.kind) {
      case RD_VALUE_NONE:
        return argument;
      case RD_VALUE_BOOL:
        return Argument{word.as.integer != 0};
      case RD_VALUE_INT:
        return Argument{word.as.integer};
      case RD_VALUE_UINT:
        return Argument{static_cast<uint64_t>(word.as.integer)};
      case RD_VALUE_FLOAT:
        return Argument{word.as.real};
      case RD_VALUE_ELLIPSIS:
        return Argument{Argument::Ellipsis()};
      case RD_VALUE_TENSOR: {
        RD_ASSIGN_OR_RETURN(argument.value, tensor_of_(word.as.integer));
        return argument;
      }
      case RD_VALUE_DIM: {
        RD_ASSIGN_OR_RETURN(argument.value, DimFrom(word.as.integer));
        return argument;
      }
      case RD_VALUE_LIST: {
        RD_ASSIGN_OR_RETURN(argument.value, ReadItems(word.as.integer, depth));
        return argument;
      }
      case RD_VALUE_SLICE: {
        RD_ASSIGN_OR_RETURN(Argument::List bounds, ReadItems(3, depth));
        return Argument{Argument::Slice{std::move(bounds)}};
      }
      default:
        return TypeError("no kind of value has the number ", word.kind);
    }
  }

  absl::Span<const rd_value> words_;
  absl::FunctionRef<absl::StatusOr<Tensor>(int64_t)> tensor_of_;
};

}  // namespace

absl::StatusOr<std::vector<Tensor>> ApplyWords(
    Tracer& tracer, int64_t op, absl::Span<const rd_value> words,
    absl::FunctionRef<absl::StatusOr<Tensor>(int64_t)> tensor_of) {
  RD_ASSIGN_OR_RETURN(const Argument::List arguments, WordReader(words, tensor_of).ReadAll());
  return ApplyOp(tracer, op, arguments);
}

}  // namespace rondel::c_api
