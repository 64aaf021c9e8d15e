// rondel.h: profiles, and the picture of the memory plan.
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "c_api/boundary.h"
#include "c_api/callee.h"
#include "c_api/object_table.h"
#include "c_api/program_arrays.h"
#include "runtime/inspect/memory_picture.h"
#include "runtime/inspect/profile_program.h"

namespace rondel::c_api {

template <>
inline constexpr ObjectKind kKindOf<Profile> = {"profile"};

namespace {

int64_t Nanoseconds(double seconds) { return std::llround(seconds * 1e9); }

absl::StatusOr<const Profile::Entry*> StepOf(const Profile& profile, int64_t index) {
  if (index >= 0 && index < std::ssize(profile.steps)) return &profile.steps[index];
  return IndexError("the profile has no step ", index);
}

absl::StatusOr<int64_t> FigureOf(const Profile& profile, int64_t figure, int64_t index) {
  if (figure == RD_FIGURE_STEPS) return std::ssize(profile.steps);
  if (figure == RD_FIGURE_RUNS) return profile.runs;
  if (figure == RD_FIGURE_CALL_NANOSECONDS) return Nanoseconds(profile.call_seconds);
  RD_ASSIGN_OR_RETURN(const Profile::Entry* const step, StepOf(profile, index));
  switch (figure) {
    case RD_FIGURE_STEP_NANOSECONDS:
      return Nanoseconds(step->seconds);
    case RD_FIGURE_STEP_DEVICE:
      return static_cast<int64_t>(step->device);
    case RD_FIGURE_STEP_OPS:
      return step->ops;
    case RD_FIGURE_STEP_BYTES_MOVED:
      return step->bytes_moved;
    case RD_FIGURE_STEP_BYTES_LIVE:
      return step->bytes_live;
    default:
      return ValueError("no figure of a profile has the number ", figure);
  }
}

template <typename T>
const char* TextOf(rd_scope scope, rd_handle handle,
                   absl::FunctionRef<absl::StatusOr<std::string>(const T&)> write) {
  return ValueInBasicScope<const char*>(scope, [&](auto& opened) -> absl::StatusOr<const char*> {
    RD_ASSIGN_OR_RETURN(const auto object, Pin<T>(handle));
    RD_ASSIGN_OR_RETURN(std::string text, write(*object));
    return opened.Lend(std::move(text));
  });
}

}  // namespace

extern "C" {

RD_API rd_profile rd_program_profile(rd_program program, const rd_array* inputs,
                                     int64_t input_count, int64_t runs, rd_error* error) {
  rd_profile handle = 0;
  Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(const auto opened, Callee::PinFor(program, inputs, input_count));
    ProgramCall call(*opened);
    RD_RETURN_IF_ERROR(BindArrays(*opened, call, inputs, input_count));
    RD_RETURN_IF_ERROR(PlaceInputs(*opened, call, inputs, input_count));
    RD_ASSIGN_OR_RETURN(Profile profile, ProfileOf(*opened, call, runs));
    handle = AddObject(std::make_shared<Profile>(std::move(profile)));
    return absl::OkStatus();
  });
  return handle;
}

RD_API rd_code rd_profile_figure(rd_scope scope, rd_profile profile, int64_t figure, int64_t index,
                                 int64_t* value) {
  return InBasicScope(scope, [&](auto&) -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(value, "value"));
    RD_ASSIGN_OR_RETURN(const auto opened, Pin<Profile>(profile));
    RD_ASSIGN_OR_RETURN(*value, FigureOf(*opened, figure, index));
    return absl::OkStatus();
  });
}

RD_API const char* rd_profile_label(rd_scope scope, rd_profile profile, int64_t index) {
  return TextOf<Profile>(scope, profile, [&](const Profile& read) -> absl::StatusOr<std::string> {
    RD_ASSIGN_OR_RETURN(const Profile::Entry* const step, StepOf(read, index));
    return step->label;
  });
}

RD_API const char* rd_profile_table(rd_scope scope, rd_profile profile) {
  return TextOf<Profile>(scope, profile, TableOf);
}

RD_API const char* rd_profile_trace(rd_scope scope, rd_profile profile) {
  return TextOf<Profile>(scope, profile, TraceOf);
}

RD_API const char* rd_program_draw_memory(rd_scope scope, rd_program program, const char* names,
                                          const int64_t* values, int64_t value_count) {
  return TextOf<Program>(scope, program, [&](const Program& shown) -> absl::StatusOr<std::string> {
    RD_ASSIGN_OR_RETURN(const Executable* const executable, ExecutableOf(shown));
    std::vector<AtomRef> guessed;
    RD_ASSIGN_OR_RETURN(const Bindings symbols,
                        BindNames(shown, names, values, value_count, guessed));
    return DrawMemory(*executable, symbols);
  });
}

}  // extern "C"
}  // namespace rondel::c_api
