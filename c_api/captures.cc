// rondel.h: compiling, and aborting a capture.
#include <optional>
#include <string>
#include <utility>

#include "c_api/boundary.h"
#include "c_api/convert.h"
#include "jit/trace/program_recording.h"

namespace rondel::c_api {
namespace {

using Capture = Scope::Capture;

absl::StatusOr<ProgramRecording*> RecordingOf(const Scope& scope) {
  RD_RETURN_IF_ERROR(scope.CheckInside(Capture::kCompile));
  return static_cast<ProgramRecording*>(scope.tracer.recording());
}

std::optional<std::string> OptionalName(const char* name) {
  return name != nullptr ? std::optional<std::string>(name) : std::nullopt;
}

}  // namespace

extern "C" {

RD_API rd_code rd_compile_begin(rd_scope scope, const rd_compile_options* options) {
  return InScope(scope, [&](Scope& opened) -> absl::Status {
    RD_RETURN_IF_ERROR(opened.CheckRoomForCapture());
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
    RD_ASSIGN_OR_RETURN(const Tensor output, TensorFrom(tensor));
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
