// A program's handle may stand for a family. Pin<Program> refuses those, and a Callee does not.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "c_api/object_table.h"
#include "c_api/rondel.h"
#include "runtime/program/program_family.h"

namespace rondel::c_api {

template <>
inline constexpr ObjectKind kKindOf<ProgramFamily> = {"program"};

// A program; or a family's outline, until one of its members is selected.
class Callee {
 public:
  static absl::StatusOr<Callee> Pin(rd_program handle) {
    AnyPin pin(handle);
    if (pin.kind() != &kKindOf<Program>) return PinFamily(handle, std::move(pin));
    auto* const program = static_cast<Program*>(pin.object());
    return Callee(program, nullptr, std::move(pin));
  }

  // Also selects the member for a call, and leaves in `inputs` those that it takes.
  static absl::StatusOr<Callee> PinFor(rd_program handle, const rd_array*& inputs, int64_t& count) {
    absl::StatusOr<Callee> callee = Pin(handle);
    if (callee.ok() && callee->family_ != nullptr) {
      if (absl::Status status = callee->SelectFor(inputs, count); !status.ok()) return status;
    }
    return callee;
  }

  Program& operator*() const { return *program_; }
  Program* operator->() const { return program_; }
  // Null for an ordinary program.
  ProgramFamily* family() const { return family_; }
  // Null unless one was selected.
  const ProgramFamily::Member* member() const {
    return selection_ != nullptr ? selection_->member.get() : nullptr;
  }

 private:
  struct Selection {
    std::shared_ptr<const ProgramFamily::Member> member;
    std::vector<rd_array> inputs;
  };

  Callee(Program* program, ProgramFamily* family, AnyPin pin)
      : program_(program), family_(family), pin_(std::move(pin)) {}

  static absl::StatusOr<Callee> PinFamily(rd_program handle, AnyPin pin);
  absl::Status SelectFor(const rd_array*& inputs, int64_t& count);

  Program* program_;
  ProgramFamily* family_;
  AnyPin pin_;
  std::unique_ptr<Selection> selection_;
};

// For what only one of its members could answer.
absl::Status NeedsOneProgram(const ProgramFamily& family);

}  // namespace rondel::c_api
