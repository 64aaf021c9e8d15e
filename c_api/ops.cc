// rondel.h: ops.
#include <utility>

#include "c_api/boundary.h"
#include "c_api/convert.h"
#include "jit/ops/apply.h"

namespace rondel::c_api {
namespace {

// Turns the flat words back into nested arguments.
class WordReader {
 public:
  explicit WordReader(absl::Span<const rd_value> words) : words_(words) {}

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
        RD_ASSIGN_OR_RETURN(argument.value, Get<Tensor>(word.as.integer));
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
};

}  // namespace

extern "C" {

RD_API int64_t rd_op_find(const char* name) { return name != nullptr ? FindOp(name) : -1; }

RD_API rd_tensor rd_apply(rd_scope scope, int64_t op, const rd_value* words, int64_t word_count) {
  return ValueInScope<rd_tensor>(scope, [&](Scope& opened) -> absl::StatusOr<rd_tensor> {
    RD_ASSIGN_OR_RETURN(const auto span, SpanOf(words, word_count, "words"));
    RD_ASSIGN_OR_RETURN(const Argument::List arguments, WordReader(span).ReadAll());
    RD_ASSIGN_OR_RETURN(std::vector<Tensor> results, ApplyOp(opened.tracer, op, arguments));
    return opened.AdoptResults(std::move(results));
  });
}

}  // extern "C"
}  // namespace rondel::c_api
