#include "jit/onnx/table.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "jit/onnx/contrib/operators.h"
#include "jit/onnx/numeric/operators.h"
#include "jit/onnx/structure/operators.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

absl::string_view NameOfRow(const Row& row) { return row.name; }

std::vector<Row> GatherRows() {
  std::vector<Row> rows;
  std::vector<absl::Span<const Operator>> lists = NumericOperators();
  lists.insert(lists.end(), {FusedOperators(), FusedAttentionOperators()});
  for (const absl::Span<const Operator> list : lists) {
    for (const Operator& op : list) rows.push_back({op});
  }
  for (const auto list :
       {ShapeOperators(), SlicingOperators(), ControlFlowOperators(), SequenceOperators()}) {
    for (const StructureOperator& op : list) {
      rows.push_back({{op.name, op.since, op.required_inputs, nullptr, op.note}, op.function});
    }
  }
  std::ranges::sort(rows, {}, [](const Row& row) { return std::pair(NameOfRow(row), row.since); });
  return rows;
}

const char* WhyAbsent(absl::string_view op, absl::string_view domain) {
  constexpr absl::string_view kOnStrings[] = {"RegexFullMatch", "StringConcat", "StringNormalizer",
                                              "StringSplit", "TfIdfVectorizer"};
  constexpr absl::string_view kSizedByData[] = {"Compress", "ImageDecoder", "NonMaxSuppression",
                                                "NonZero", "Unique"};
  if (domain == "ai.onnx.ml") return "ai.onnx.ml is out of scope";
  if (absl::EndsWith(domain, ".training")) return "training is out of scope";
  if (absl::c_linear_search(kOnStrings, op)) return "strings are out of scope";
  if (absl::c_linear_search(kSizedByData, op)) return "the shape of the result depends on data";
  return "not implemented";
}

}  // namespace

absl::Span<const Row> Rows() {
  static const auto* const rows = new std::vector<Row>(GatherRows());
  return *rows;
}

absl::StatusOr<const Row*> FindRow(absl::string_view op, absl::string_view domain, int opset) {
  const absl::Span<const Row> rows = Rows();
  const auto versions = std::ranges::equal_range(rows, op, {}, NameOfRow);
  if (versions.empty()) return UnsupportedError(WhyAbsent(op, domain));
  if (domain.empty() && opset > kNewestOpset) {
    return UnsupportedError("opset ", opset, " is newer than ", kNewestOpset, ", the last known");
  }
  for (const Row& row : versions) {
    if (row.since <= opset && opset <= row.until) return &row;
  }
  return UnsupportedError("not implemented for opset ", opset);
}

}  // namespace rondel::onnx
