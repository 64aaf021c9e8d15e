// Between a program's call and the arrays of rondel.h.
#pragma once

#include "absl/status/statusor.h"
#include "c_api/rondel.h"
#include "runtime/program/program_call.h"

namespace rondel::c_api {

bool IsTensor(const rd_array& array);
// For an array that is no tensor. One that is absent gives nothing.
absl::StatusOr<std::optional<Number>> NumberFrom(const rd_array& array);

// Describes the inputs and binds. Reads the memory of numbers, and no other.
absl::Status BindArrays(const Program& program, ProgramCall& call, const rd_array* inputs,
                        int64_t count);
// These two follow it, and check that each array's memory can hold its tensor.
absl::Status PlaceInputs(const Program& program, ProgramCall& call, const rd_array* inputs,
                         int64_t count);
// Also fills in their specs.
absl::Status PlaceOutputs(const Program& program, ProgramCall& call, rd_array* outputs,
                          int64_t count);
absl::Status CheckOutputCount(const Program& program, const void* outputs, int64_t count);
void FillSpec(const Signature::Port& port, const int64_t* sizes, rd_spec& spec);

// Signature::BindByName, for names that are one a line.
absl::StatusOr<Bindings> BindNames(const Program& program, const char* names, const int64_t* values,
                                   int64_t count, std::vector<AtomRef>& guessed);

}  // namespace rondel::c_api
