// rondel.h: loading ONNX models.
#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "c_api/boundary.h"
#include "c_api/callee.h"
#include "c_api/programs.h"
#include "jit/onnx/load.h"
#include "jit/onnx/table.h"

namespace rondel::c_api {
namespace {

using Bounds = std::vector<onnx::NamedBounds>;
using Loader = absl::FunctionRef<absl::StatusOr<onnx::Loaded>(const LoadOptions&, const Bounds&)>;

absl::StatusOr<Bounds> BoundsFrom(const char* names, const int64_t* values, int64_t count) {
  RD_ASSIGN_OR_RETURN(const auto numbers, SpanOf(values, count, "values"));
  const std::vector<std::string> lines =
      absl::StrSplit(absl::NullSafeStringView(names), '\n', absl::SkipEmpty());
  if (2 * lines.size() != numbers.size()) {
    return ValueError("there are ", lines.size(), " names of dims, but ", count, " bounds");
  }
  Bounds bounds;
  for (size_t i = 0; i < lines.size(); ++i) {
    bounds.emplace_back(lines[i], Interval{numbers[2 * i], numbers[2 * i + 1]});
  }
  return bounds;
}

absl::Status Naming(absl::string_view source, const absl::Status& status) {
  if (status.ok()) return status;
  return ErrorKind{status.code()}("load_onnx(", source, "): ", status.message());
}

absl::Status LoadInto(rd_program& handle, const rd_load_options* options, const char* names,
                      const int64_t* values, int64_t value_count, Loader load) {
  RD_ASSIGN_OR_RETURN(const LoadOptions chosen, LoadOptionsFrom(options));
  RD_ASSIGN_OR_RETURN(const Bounds bounds, BoundsFrom(names, values, value_count));
  RD_ASSIGN_OR_RETURN(const onnx::Loaded loaded, load(chosen, bounds));
  handle = std::visit([](const auto& object) { return AddObject(object); }, loaded);
  return absl::OkStatus();
}

}  // namespace

extern "C" {

RD_API rd_program rd_program_load_onnx(const char* path, const rd_load_options* options,
                                       const char* names, const int64_t* values,
                                       int64_t value_count, rd_error* error) {
  rd_program handle = 0;
  Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(path, "path"));
    const auto load = [&](const LoadOptions& chosen, const Bounds& bounds) {
      return onnx::LoadFile(path, chosen, bounds);
    };
    return Naming(path, LoadInto(handle, options, names, values, value_count, load));
  });
  return handle;
}

RD_API rd_program rd_program_load_onnx_bytes(const void* data, int64_t bytes,
                                             const rd_load_options* options, const char* names,
                                             const int64_t* values, int64_t value_count,
                                             rd_error* error) {
  rd_program handle = 0;
  Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto given, SpanOf(static_cast<const char*>(data), bytes, "data"));
    const auto load = [&](const LoadOptions& chosen, const Bounds& bounds) {
      return onnx::LoadBytes({given.data(), given.size()}, chosen, bounds);
    };
    return Naming("bytes", LoadInto(handle, options, names, values, value_count, load));
  });
  return handle;
}

RD_API const char* rd_onnx_unsupported(rd_scope scope, const char* path) {
  return ValueInBasicScope<const char*>(scope, [&](auto& opened) -> absl::StatusOr<const char*> {
    RD_RETURN_IF_ERROR(NotNull(path, "path"));
    const auto missing = onnx::SurveyFile(path);
    RD_RETURN_IF_ERROR(Naming(path, missing.status()));
    std::string text;
    for (const auto& [op, count, reason] : *missing) {
      absl::StrAppend(&text, op, "\t", count, "\t", reason, "\n");
    }
    return opened.Lend(std::move(text));
  });
}

RD_API const char* rd_onnx_operators(rd_scope scope) {
  return ValueInBasicScope<const char*>(scope, [](BasicScope& opened) {
    std::string text;
    for (const onnx::Row& row : onnx::Rows()) {
      absl::StrAppend(
          &text, row.name, "\t", row.since, "\t",
          absl::StrContains(row.name, '.') ? row.since : std::min(row.until, onnx::kNewestOpset),
          "\t", row.note, "\n");
    }
    return opened.Lend(std::move(text));
  });
}

}  // extern "C"
}  // namespace rondel::c_api
