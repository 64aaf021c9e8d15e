// rondel.h: recording users' kernels.
#include <optional>
#include <utility>

#include "c_api/boundary.h"
#include "c_api/convert.h"
#include "c_api/regions.h"
#include "jit/ops/shapes.h"
#include "jit/trace/kernel_recording.h"

namespace rondel::c_api {
namespace {

absl::StatusOr<std::optional<CheckOptions>> CheckFrom(const rd_check_options* check) {
  if (check == nullptr) return std::nullopt;
  RD_ASSIGN_OR_RETURN(const rd_check_options given, ReadOptions(check));
  if (given.copies < 0 || given.copies > RD_COPIES_ON_START) {
    return ValueError("there is no rd_check_copies ", given.copies);
  }
  if (given.uninitialized < 0 || given.uninitialized > RD_UNINITIALIZED_ZERO) {
    return ValueError("there is no rd_check_uninitialized ", given.uninitialized);
  }
  return CheckOptions{
      .races = given.ignore_races == 0,
      .copies = static_cast<CheckOptions::Copies>(given.copies),
      .uninitialized = static_cast<CheckOptions::Uninitialized>(given.uninitialized),
      .skip_floating_point = given.skip_floating_point != 0,
      .seed = given.seed};
}

absl::StatusOr<std::optional<Tensor>> OptionalTensorFrom(rd_tensor handle) {
  if (handle == 0) return std::nullopt;
  return TensorFrom(handle);
}

absl::StatusOr<Spec> MemoryFrom(Tracer& tracer, const rd_spec* spec) {
  RD_ASSIGN_OR_RETURN(Spec memory, SpecFrom(spec));
  ops::Context context(tracer, "kernel");
  RD_RETURN_IF_ERROR(ops::CheckShape(context, memory.type.shape));
  return memory;
}

const char* OrEmpty(const char* text) { return text != nullptr ? text : ""; }

using Declaration = absl::FunctionRef<absl::StatusOr<Tensor>(KernelRecording&, Tracer&)>;

rd_tensor Declare(rd_scope scope, Declaration declare) {
  return ValueInScope<rd_tensor>(scope, [&](Scope& opened) -> absl::StatusOr<rd_tensor> {
    RD_ASSIGN_OR_RETURN(auto* const kernel, Innermost<KernelRecording>(opened, Capture::kKernel));
    RD_ASSIGN_OR_RETURN(Tensor reference, declare(*kernel, opened.tracer));
    return opened.Adopt(std::move(reference));
  });
}

}  // namespace

extern "C" {

RD_API rd_code rd_kernel_begin(rd_scope scope, const char* name, const rd_check_options* check) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(opened.CheckRoomForCapture());
    RD_ASSIGN_OR_RETURN(const auto options, CheckFrom(check));
    RD_ASSIGN_OR_RETURN(auto kernel, KernelRecording::Begin(opened.tracer, OrEmpty(name), options));
    opened.tracer.Push(std::move(kernel));
    opened.OpenFrame(Capture::kKernel);
    return absl::OkStatus();
  });
}

RD_API rd_code rd_kernel_axis(rd_scope scope, rd_dim size, rd_tensor tensor, int64_t is_parallel) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(auto* const kernel, Innermost<KernelRecording>(opened, Capture::kKernel));
    RD_ASSIGN_OR_RETURN(const Dim steps, DimFrom(size));
    RD_ASSIGN_OR_RETURN(const auto given, OptionalTensorFrom(tensor));
    return kernel->AddAxis(steps, given, is_parallel != 0);
  });
}

RD_API rd_tensor rd_kernel_input(rd_scope scope, const char* name, rd_tensor tensor,
                                 int64_t is_writable) {
  return Declare(scope, [&](KernelRecording& kernel, Tracer&) -> absl::StatusOr<Tensor> {
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(tensor));
    return kernel.AddInput(OrEmpty(name), given, is_writable != 0);
  });
}

RD_API rd_tensor rd_kernel_output(rd_scope scope, const char* name, const rd_spec* spec,
                                  rd_tensor initial) {
  return Declare(scope, [&](KernelRecording& kernel, Tracer& tracer) -> absl::StatusOr<Tensor> {
    RD_ASSIGN_OR_RETURN(const Spec memory, MemoryFrom(tracer, spec));
    RD_ASSIGN_OR_RETURN(const auto given, OptionalTensorFrom(initial));
    return kernel.AddOutput(tracer, OrEmpty(name), memory.type, memory.device, given);
  });
}

RD_API rd_tensor rd_kernel_scratch(rd_scope scope, const char* name, const rd_spec* spec) {
  return Declare(scope, [&](KernelRecording& kernel, Tracer& tracer) -> absl::StatusOr<Tensor> {
    RD_ASSIGN_OR_RETURN(const Spec memory, MemoryFrom(tracer, spec));
    return kernel.AddScratch(OrEmpty(name), memory.type);
  });
}

RD_API rd_tensor rd_kernel_semaphores(rd_scope scope, const char* name, const rd_spec* spec) {
  return Declare(scope, [&](KernelRecording& kernel, Tracer& tracer) -> absl::StatusOr<Tensor> {
    RD_ASSIGN_OR_RETURN(const Spec memory, MemoryFrom(tracer, spec));
    return kernel.AddSemaphores(OrEmpty(name), memory.type.shape);
  });
}

RD_API rd_code rd_kernel_locate(rd_scope scope, const char* place) {
  return OnTape(scope, [&](const Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(place, "place"));
    if (KernelRecording* const kernel = opened.tracer.kernel()) kernel->Locate(place);
    return absl::OkStatus();
  });
}

RD_API rd_code rd_kernel_end(rd_scope scope) {
  return End<KernelRecording>(scope, Capture::kKernel,
                              [](KernelRecording& kernel, Tracer&) { return kernel.Finish(); });
}

}  // extern "C"
}  // namespace rondel::c_api
