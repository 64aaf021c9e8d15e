#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace rondel {

// Where a tensor lives, numbered as rd_device is. An op never mixes devices.
enum class Device : uint8_t { kCpu, kCpu1 };
inline constexpr int kDeviceCount = 2;

const char* NameOf(Device device);
absl::StatusOr<Device> ParseDevice(absl::string_view name);
absl::StatusOr<Device> DeviceFromNumber(int64_t number);

}  // namespace rondel
