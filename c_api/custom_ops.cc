// rondel.h: registering custom ops.
#include <dlfcn.h>

#include <array>
#include <cstring>

#include "c_api/boundary.h"
#include "runtime/access.h"
#include "runtime/custom_op.h"
#include "runtime/sync/fork_gate.h"

namespace rondel::c_api {
namespace {

static_assert(RD_MAX_CUSTOM_ARGUMENTS == kMaxCustomArguments);

absl::Status CallNative(rd_custom_function function, void* context,
                        const CustomOp::Arguments& arguments) {
  std::array<rd_array, kMaxCustomArguments> arrays;
  for (size_t i = 0; i < arguments.types.size(); ++i) {
    const TensorType& type = arguments.types[i];
    rd_array& array =
        arrays[i] = {.spec = {.dtype = static_cast<int64_t>(type.dtype), .rank = type.rank()},
                     .data = arguments.buffers[i],
                     .bytes = SizeOf(type.dtype)};
    for (int axis = 0; axis < type.rank(); ++axis) {
      array.bytes *= array.spec.shape[axis] = Evaluate(type.shape[axis], arguments.symbols);
    }
  }
  rd_error error;
  error.message[0] = '\0';
  const ForkWindow window;
  const int32_t code = function(context, arrays.data(), std::ssize(arguments.types), &error);
  if (code == RD_OK) return absl::OkStatus();
  const absl::string_view message(error.message, strnlen(error.message, RD_MAX_MESSAGE));
  return message.empty() ? KindOf(code)("it failed with the code ", code) : KindOf(code)(message);
}

absl::Status Register(const char* name, const char* access, rd_custom_function function,
                      void* context) {
  const void* address = reinterpret_cast<const void*>(function);
  RD_RETURN_IF_ERROR(NotNull(name, "name"));
  RD_RETURN_IF_ERROR(NotNull(access, "access"));
  RD_RETURN_IF_ERROR(NotNull(address, "function"));
  return CustomOp::Register(name, access, {address, context},
                            [=](const CustomOp::Arguments& arguments) {
                              return CallNative(function, context, arguments);
                            });
}

}  // namespace

extern "C" {

RD_API rd_code rd_custom_register(const char* name, const char* access, rd_custom_function function,
                                  void* context, rd_error* error) {
  return Report(error, [&] { return Register(name, access, function, context); });
}

RD_API rd_code rd_custom_load(const char* name, const char* access, const char* library,
                              const char* symbol, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(library, "library"));
    RD_RETURN_IF_ERROR(NotNull(symbol, "symbol"));
    void* const opened = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (opened == nullptr) return IoError("cannot load a custom op: ", dlerror());
    const auto function = reinterpret_cast<rd_custom_function>(dlsym(opened, symbol));
    absl::Status status = function != nullptr
                              ? Register(name, access, function, nullptr)
                              : ValueError(library, " has no symbol '", symbol, "'");
    if (!status.ok()) dlclose(opened);
    return status;
  });
}

RD_API rd_code rd_custom_set_checking(int64_t is_checking) {
  CustomOp::SetChecking(is_checking != 0);
  return RD_OK;
}

}  // extern "C"
}  // namespace rondel::c_api
