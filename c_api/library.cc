// rondel.h: the library.
#include <limits>
#include <utility>

#include "c_api/boundary.h"
#include "c_api/specs.h"
#include "runtime/buffer.h"
#include "runtime/counters.h"
#include "runtime/cpu/thread_pool.h"

namespace rondel::c_api {
namespace {

constexpr bool IsDType(int64_t number) { return number >= 0 && number < kDTypeCount; }

}  // namespace

extern "C" {

RD_API int64_t rd_abi_version() { return RD_ABI_VERSION; }

RD_API const char* rd_dtype_name(int64_t dtype) {
  return IsDType(dtype) ? NameOf(static_cast<DType>(dtype)) : nullptr;
}

RD_API int64_t rd_dtype_size(int64_t dtype) {
  return IsDType(dtype) ? SizeOf(static_cast<DType>(dtype)) : 0;
}

RD_API rd_code rd_dtype_get_limits(int64_t dtype, rd_dtype_limits* limits, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(limits, "limits"));
    RD_ASSIGN_OR_RETURN(const DType type, DTypeFrom(dtype));
    if (IsFloat(type)) {
      const FloatLimits floats = LimitsOf(type);
      *limits = {0, 0, floats.max, floats.epsilon, floats.smallest_normal};
    } else {
      *limits = {MinInteger(type), MaxInteger(type), 0, 0, 0};
    }
    return absl::OkStatus();
  });
}

RD_API rd_code rd_device_parse(const char* name, rd_device* device, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(name, "name"));
    RD_RETURN_IF_ERROR(NotNull(device, "device"));
    RD_ASSIGN_OR_RETURN(const Device parsed, ParseDevice(name));
    RD_RETURN_IF_ERROR(CheckAvailable(parsed));
    *device = static_cast<rd_device>(parsed);
    return absl::OkStatus();
  });
}

RD_API const char* rd_device_name(rd_device device) {
  return device >= 0 && device < kDeviceCount ? NameOf(static_cast<Device>(device)) : nullptr;
}

RD_API rd_code rd_set_threads(int64_t count, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    if (count < 0 || count > kMaxThreadCount) {
      return ValueError("set_threads: ", count, " is outside the limits of 0 to ", kMaxThreadCount);
    }
    SetThreadCount(static_cast<int>(count));
    return absl::OkStatus();
  });
}

RD_API int64_t rd_get_threads() {
  int64_t count = 1;
  Report(nullptr, [&] {
    count = ThreadCount();
    return absl::OkStatus();
  });
  return count;
}

RD_API int64_t rd_counter_value(int64_t counter) {
  return counter >= 0 && counter < kCounterCount ? ValueOf(static_cast<Counter>(counter)) : -1;
}

}  // extern "C"
}  // namespace rondel::c_api
