// Also rondel.h: the members of a family.
#include "c_api/callee.h"

#include "c_api/boundary.h"
#include "c_api/program_arrays.h"
#include "c_api/specs.h"

namespace rondel::c_api {

absl::StatusOr<Callee> Callee::PinFamily(rd_program handle, AnyPin pin) {
  if (pin.kind() != &kKindOf<ProgramFamily>) return WrongKind(handle, kKindOf<Program>.name);
  auto* const family = static_cast<ProgramFamily*>(pin.object());
  return Callee(&family->outline(), family, std::move(pin));
}

absl::Status Callee::SelectFor(const rd_array*& inputs, int64_t& count) {
  ProgramCall call(*program_);
  RD_RETURN_IF_ERROR(BindArrays(*program_, call, inputs, count));
  const auto data = [&](int input) -> absl::StatusOr<const void*> {
    if (const void* const number = call.input_memory(input); inputs[input].spec.rank < 0) {
      return number;
    }
    const absl::Status holds =
        CheckMemory(inputs[input].data, inputs[input].bytes, call.input_bytes(input));
    RD_RETURN_IF_ERROR(Blame("argument", program_->signature().inputs()[input], holds));
    return inputs[input].data;
  };
  auto selection = std::make_unique<Selection>();
  RD_ASSIGN_OR_RETURN(selection->member, family_->Select(call.symbols(), data));
  for (const int input : selection->member->inputs) selection->inputs.push_back(inputs[input]);
  inputs = selection->inputs.data();
  count = std::ssize(selection->inputs);
  program_ = selection->member->program.get();
  selection_ = std::move(selection);
  return absl::OkStatus();
}

absl::Status NeedsOneProgram(const ProgramFamily& family) {
  return UnsupportedError("this model is compiled for each call's values, since ", family.reason(),
                          "; specialize it for some inputs first, or fix that dim as it loads");
}

extern "C" {

RD_API rd_program rd_program_specialize(rd_program program, const rd_array* inputs,
                                        int64_t input_count, rd_error* error) {
  rd_program handle = 0;
  Report(error, [&]() -> absl::Status {
    RD_ASSIGN_OR_RETURN(Callee callee, Callee::PinFor(program, inputs, input_count));
    if (callee.member() != nullptr) {
      handle = AddObject(callee.member()->program);
    } else {
      const auto owner = std::make_shared<Callee>(std::move(callee));
      handle = AddObject(std::shared_ptr<Program>(owner, &**owner));
    }
    return absl::OkStatus();
  });
  return handle;
}

RD_API rd_code rd_program_specializes(rd_program program, int64_t* answer, rd_error* error) {
  return Report(error, [&]() -> absl::Status {
    RD_RETURN_IF_ERROR(NotNull(answer, "answer"));
    RD_ASSIGN_OR_RETURN(const Callee callee, Callee::Pin(program));
    *answer = callee.family() != nullptr ? 1 : 0;
    return absl::OkStatus();
  });
}

}  // extern "C"
}  // namespace rondel::c_api
