#include "runtime/device.h"

#include "absl/strings/match.h"
#include "runtime/errors.h"

namespace rondel {

const char* NameOf(Device device) { return device == Device::kCpu ? "cpu" : "cpu:1"; }

absl::StatusOr<Device> ParseDevice(absl::string_view name) {
  if (name == "cpu" || name == "cpu:0") return Device::kCpu;
  if (name == "cpu:1") return Device::kCpu1;
  if (name == "cuda" || absl::StartsWith(name, "cuda:")) {
    return UnsupportedError("device '", name,
                            "' is not available: this build has no CUDA back end");
  }
  return ValueError("unknown device '", name, "': expected cpu or cpu:1");
}

absl::StatusOr<Device> DeviceFromNumber(int64_t number) {
  if (number < 0 || number >= kDeviceCount) return ValueError("no device has the number ", number);
  return static_cast<Device>(number);
}

}  // namespace rondel
