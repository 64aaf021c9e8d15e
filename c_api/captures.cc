// rondel.h: captures.
#include <optional>
#include <string>
#include <utility>

#include "c_api/boundary.h"
#include "c_api/convert.h"
#include "jit/trace/jit.h"
#include "jit/trace/program_recording.h"

namespace rondel::c_api {
namespace {

using Capture = Scope::Capture;

// Reads pass through every enclosing capture, one stack frame each.
constexpr int kMaxCaptureDepth = 256;

absl::Status CheckRoomForCapture(const Scope& scope) {
  if (scope.tracer.depth() < kMaxCaptureDepth) return absl::OkStatus();
  return JitError("captures nest deeper than the limit of ", kMaxCaptureDepth);
}

absl::Status CheckInside(const Scope& scope, Capture capture) {
  if (scope.innermost_capture() == capture) return absl::OkStatus();
  return JitError("the scope's innermost capture is not one of ",
                  capture == Capture::kJit ? "rd_jit_begin" : "rd_compile_begin");
}

absl::StatusOr<ProgramRecording*> RecordingOf(const Scope& scope) {
  RD_RETURN_IF_ERROR(CheckInside(scope, Capture::kCompile));
  return static_cast<ProgramRecording*>(scope.tracer.recording());
}

std::optional<std::string> OptionalName(const char* name) {
  return name != nullptr ? std::optional<std::string>(name) : std::nullopt;
}

}  // namespace

extern "C" {

RD_API rd_jit rd_jit_create(const rd_jit_options* options, rd_error* error) {
  rd_jit jit = 0;
  Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const rd_jit_options given, ReadOptions(options));
    if (given.max_captures < 0) {
      return ValueError("jit: max_captures is negative: ", given.max_captures);
    }
    Jit::Options chosen = {.fullgraph = given.fullgraph != 0};
    if (given.max_captures > 0) chosen.max_captures = given.max_captures;
    jit = AddHandle(std::make_shared<Jit>(chosen), Owner::kCaller);
    return absl::OkStatus();
  });
  return jit;
}

RD_API rd_code rd_jit_begin(rd_scope scope, rd_jit jit, const rd_tensor* arguments, int64_t count) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(CheckRoomForCapture(opened));
    RD_ASSIGN_OR_RETURN(const auto function, Get<std::shared_ptr<Jit>>(jit));
    RD_ASSIGN_OR_RETURN(const auto tensors, TensorsFrom(arguments, count, "arguments"));
    function->Begin(opened.tracer, tensors);
    opened.OpenFrame(Capture::kJit);
    return absl::OkStatus();
  });
}

RD_API rd_code rd_jit_end(rd_scope scope, const rd_tensor* results, int64_t count) {
  return InScopeDespiteError(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(CheckInside(opened, Capture::kJit));
    absl::StatusOr<std::vector<Tensor>> survivors = TensorsFrom(results, count, "results");
    if (!opened.error.ok() || !survivors.ok()) {
      opened.AbortCapture();
      return survivors.status();
    }
    for (Tensor& kept : opened.CloseFrame(absl::MakeSpan(results, count))) {
      survivors->push_back(std::move(kept));
    }
    return Jit::End(opened.tracer, *survivors);
  });
}

RD_API rd_code rd_jit_get_stat(rd_jit jit, int64_t stat, int64_t* value, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(value, "value"));
    RD_ASSIGN_OR_RETURN(const auto function, Get<std::shared_ptr<Jit>>(jit));
    switch (stat) {
      case RD_JIT_CAPTURES:
        *value = function->stats().captures;
        break;
      case RD_JIT_REPLAYS:
        *value = function->stats().replays;
        break;
      case RD_JIT_BODY_RUNS:
        *value = function->stats().body_runs;
        break;
      default:
        return ValueError("no jit statistic has the number ", stat);
    }
    return absl::OkStatus();
  });
}

RD_API rd_code rd_compile_begin(rd_scope scope, const rd_compile_options* options) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(CheckRoomForCapture(opened));
    RD_ASSIGN_OR_RETURN(const rd_compile_options given, ReadOptions(options));
    CompileOptions chosen;
    chosen.interpret = given.interpret != 0;
    if (given.target != nullptr) {
      RD_ASSIGN_OR_RETURN(chosen.level, ParseCpuLevel(given.target));
    }
    opened.tracer.Push(std::make_unique<ProgramRecording>(chosen));
    opened.OpenFrame(Capture::kCompile);
    return absl::OkStatus();
  });
}

RD_API rd_tensor rd_compile_input(rd_scope scope, const char* name, const rd_spec* spec) {
  return ValueInScope<rd_tensor>(scope, [&](Scope& opened) -> absl::StatusOr<rd_tensor> {
    RD_ASSIGN_OR_RETURN(ProgramRecording* const recording, RecordingOf(opened));
    RD_ASSIGN_OR_RETURN(Spec given, SpecFrom(spec));
    RD_ASSIGN_OR_RETURN(
        Tensor input, recording->AddInput(OptionalName(name), std::move(given.type), given.device));
    return opened.Adopt(std::move(input));
  });
}

RD_API rd_code rd_compile_output(rd_scope scope, const char* name, rd_tensor tensor) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(ProgramRecording* const recording, RecordingOf(opened));
    RD_ASSIGN_OR_RETURN(const Tensor output, Get<Tensor>(tensor));
    recording->AddOutput(OptionalName(name), output);
    return absl::OkStatus();
  });
}

RD_API rd_program rd_compile_end(rd_scope scope) {
  rd_program handle = 0;
  InScopeDespiteError(scope, [&](Scope& opened) -> absl::Status {
    RD_ASSIGN_OR_RETURN(ProgramRecording* const recording, RecordingOf(opened));
    const std::unique_ptr<Recording> popped = opened.tracer.Pop();
    opened.CloseFrame({});
    RD_RETURN_IF_ERROR(opened.error);
    RD_ASSIGN_OR_RETURN(std::shared_ptr<Program> program, recording->Finish());
    handle = AddHandle(std::move(program), Owner::kCaller);
    return absl::OkStatus();
  });
  return handle;
}

RD_API rd_code rd_capture_abort(rd_scope scope) {
  return InScopeDespiteError(scope, [&](Scope& opened) {
    if (opened.innermost_capture() == Capture::kNone) return JitError("no capture is open");
    opened.AbortCapture();
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace rondel::c_api
