// rondel.h: branches, loops, vmap, calls of custom ops, and a scope's canceller.
#include "c_api/regions.h"

#include <memory>
#include <utility>

#include "c_api/boundary.h"
#include "c_api/canceller.h"
#include "c_api/convert.h"
#include "jit/trace/control_flow.h"
#include "jit/trace/custom_call.h"
#include "jit/trace/vmap_recording.h"

namespace rondel::c_api {

extern "C" {

RD_API rd_code rd_cond_begin(rd_scope scope, rd_tensor predicate) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(opened.CheckRoomForCapture());
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(predicate));
    RD_ASSIGN_OR_RETURN(auto recording, CondRecording::Begin(opened.tracer, given));
    opened.tracer.Push(std::move(recording));
    opened.OpenFrame(Capture::kCond);
    return absl::OkStatus();
  });
}

RD_API rd_code rd_cond_else(rd_scope scope, const rd_tensor* results, int64_t count) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(auto* const recording, Innermost<CondRecording>(opened, Capture::kCond));
    RD_ASSIGN_OR_RETURN(const auto tensors, TensorsFrom(results, count, "results"));
    return recording->Else(tensors);
  });
}

RD_API rd_code rd_cond_end(rd_scope scope, const rd_tensor* results, int64_t count) {
  const auto finish = [&](CondRecording& recording, Tracer& tracer) -> absl::StatusOr<Effects> {
    RD_ASSIGN_OR_RETURN(const auto tensors, TensorsFrom(results, count, "results"));
    return recording.Finish(tracer, tensors);
  };
  return End<CondRecording>(scope, Capture::kCond, finish);
}

RD_API rd_code rd_while_begin(rd_scope scope, rd_tensor predicate, const rd_tensor* state,
                              int64_t count) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(opened.CheckRoomForCapture());
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(predicate));
    RD_ASSIGN_OR_RETURN(const auto tensors, TensorsFrom(state, count, "state"));
    RD_ASSIGN_OR_RETURN(auto recording, WhileRecording::Begin(opened.tracer, given, tensors));
    std::vector<Tensor> copies = recording->state();
    opened.tracer.Push(std::move(recording));
    opened.OpenFrame(Capture::kWhile);
    opened.AdoptResults(std::move(copies));
    return absl::OkStatus();
  });
}

RD_API rd_code rd_while_end(rd_scope scope, rd_tensor predicate, const rd_tensor* state,
                            int64_t count) {
  const auto finish = [&](WhileRecording& recording, Tracer& tracer) -> absl::StatusOr<Effects> {
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(predicate));
    RD_ASSIGN_OR_RETURN(const auto tensors, TensorsFrom(state, count, "state"));
    return recording.Finish(tracer, given, tensors);
  };
  return End<WhileRecording>(scope, Capture::kWhile, finish);
}

RD_API rd_code rd_vmap_begin(rd_scope scope) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(opened.CheckRoomForCapture());
    opened.tracer.Push(std::make_unique<VmapRecording>(opened.tracer.recording()));
    opened.OpenFrame(Capture::kVmap);
    return absl::OkStatus();
  });
}

RD_API rd_tensor rd_vmap_input(rd_scope scope, rd_tensor tensor, int64_t axis) {
  return ValueInScope<rd_tensor>(scope, [&](Scope& opened) -> absl::StatusOr<rd_tensor> {
    RD_ASSIGN_OR_RETURN(auto* const recording, Innermost<VmapRecording>(opened, Capture::kVmap));
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(tensor));
    RD_ASSIGN_OR_RETURN(Tensor example, recording->AddInput(opened.tracer, given, axis));
    return opened.Adopt(std::move(example));
  });
}

RD_API rd_code rd_vmap_output(rd_scope scope, rd_tensor tensor, int64_t axis) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(auto* const recording, Innermost<VmapRecording>(opened, Capture::kVmap));
    RD_ASSIGN_OR_RETURN(const Tensor given, TensorFrom(tensor));
    return recording->AddOutput(given, axis);
  });
}

RD_API rd_code rd_vmap_end(rd_scope scope) {
  return End<VmapRecording>(scope, Capture::kVmap,
                            [](VmapRecording& recording, Tracer&) { return recording.Finish(); });
}

RD_API rd_code rd_custom_call(rd_scope scope, const char* name, const rd_tensor* arguments,
                              int64_t count) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(name, "name"));
    RD_ASSIGN_OR_RETURN(const auto tensors, TensorsFrom(arguments, count, "arguments"));
    return CallCustomOp(opened.tracer, name, tensors);
  });
}

RD_API rd_code rd_scope_set_canceller(rd_scope scope, rd_canceller canceller) {
  return OnTapeDespiteError(scope, [&](Scope& opened) -> absl::Status {
    opened.tracer.set_stop(nullptr);
    if (canceller == 0) return absl::OkStatus();
    RD_ASSIGN_OR_RETURN(auto pinned, Pin<Canceller>(canceller));
    opened.tracer.set_stop(
        [watch = std::make_shared<CancellerWatch>(std::move(pinned))] { return (*watch)(); });
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace rondel::c_api
