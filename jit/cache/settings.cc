#include "jit/cache/settings.h"

#include <filesystem>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"
#include "runtime/errors.h"

namespace rondel::cache {
namespace {

constexpr int32_t kDefaultMegabytes = 256;
// Not "rondel", where building from source keeps its toolchain.
constexpr char kSubfolder[] = "rondel-programs";

using Path = std::filesystem::path;

Path FolderOf(const Path& chosen, const Path& user_cache, const Path& home) {
  std::error_code ignored;
  if (!chosen.empty()) return std::filesystem::absolute(chosen, ignored);
  if (user_cache.is_absolute()) return user_cache / kSubfolder;
  return home.is_absolute() ? home / ".cache" / kSubfolder : Path();
}

}  // namespace

absl::StatusOr<Settings> ReadSettings(absl::FunctionRef<const char*(const char*)> variable) {
  const auto text = [&](const char* name) {
    return std::string(absl::NullSafeStringView(variable(name)));
  };
  int32_t megabytes = kDefaultMegabytes;
  if (const std::string size = text("RONDEL_CACHE_MB");
      !size.empty() && (!absl::SimpleAtoi(size, &megabytes) || megabytes < 0)) {
    return ValueError("RONDEL_CACHE_MB must be a whole number of megabytes, or 0 for no cache, ",
                      "but is '", size, "'");
  }
  if (megabytes == 0) return Settings();
  return Settings{FolderOf(text("RONDEL_CACHE_DIR"), text("XDG_CACHE_HOME"), text("HOME")),
                  megabytes * int64_t{1'000'000}};
}

}  // namespace rondel::cache
