// rondel.h: the findings of the kernel checker.
#include <algorithm>
#include <cstring>
#include <optional>

#include "c_api/boundary.h"
#include "jit/check/finding.h"

namespace rondel::c_api {
namespace {

static_assert(check::kMaxTextBytes < RD_MAX_FINDING_TEXT);

void Fill(const check::Access& access, rd_access& out) {
  out.kind = static_cast<int64_t>(access.kind);
  out.grid_rank = std::ssize(access.step);
  std::ranges::copy(access.step, out.step);
  std::ranges::copy(access.place, out.place);
}

void Fill(const check::Finding& finding, rd_finding& out) {
  out.kind = static_cast<int64_t>(finding.kind);
  std::ranges::copy(finding.kernel, out.kernel);
  std::ranges::copy(finding.reference, out.reference);
  out.rank = std::ssize(finding.element);
  std::ranges::copy(finding.element, out.element);
  out.access_count = std::ssize(finding.accesses);
  if (out.access_count > 0) Fill(finding.accesses[0], out.first);
  if (out.access_count > 1) Fill(finding.accesses[1], out.second);
}

}  // namespace

extern "C" {

RD_API rd_code rd_finding_read(const char* message, rd_finding* finding, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(message, "message"));
    RD_RETURN_IF_ERROR(NotNull(finding, "finding"));
    if (finding->size < sizeof(size_t)) return ValueError("the finding's size field is not set");
    const std::optional<check::Finding> parsed = check::Finding::Parse(message);
    if (!parsed) return ValueError("the message holds no finding of the checker");
    rd_finding whole = {.size = finding->size};
    Fill(*parsed, whole);
    std::memcpy(finding, &whole, std::min(finding->size, sizeof(whole)));
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace rondel::c_api
