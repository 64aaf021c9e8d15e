#include "runtime/validate.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/access.h"
#include "runtime/errors.h"
#include "runtime/host_step.h"

namespace rondel {
namespace {

using Kind = Location::Kind;

constexpr int kMaxGpuThreads = 1024;

bool IsBelow(int64_t index, int64_t count) { return index >= 0 && index < count; }
bool IsKnown(Device device) { return static_cast<int>(device) < kDeviceCount; }

absl::Status Require(bool holds, const char* fault) {
  return holds ? absl::OkStatus() : ValueError("the compiled program is malformed: ", fault);
}

absl::Status CheckHostStep(const Step& step) {
  RD_RETURN_IF_ERROR(Require(step.host != nullptr, "a host step is empty"));
  const HostStep& host = *step.host;
  // The compiler parses and verifies its text.
  if (host.kind == HostStep::Kind::kCheckedKernel) return absl::OkStatus();
  if (host.kind == HostStep::Kind::kCustom) {
    return Require(IsValidAccess(host.access) && host.access.size() == step.buffers.size() &&
                       host.types.size() == step.buffers.size() &&
                       std::ranges::all_of(host.types,
                                           [](const TensorType& type) {
                                             return type.rank() <= kMaxRank &&
                                                    static_cast<int>(type.dtype) < kDTypeCount;
                                           }),
                   "a custom op's arguments are not those of its step");
  }
  const bool is_loop = host.kind == HostStep::Kind::kWhile;
  RD_RETURN_IF_ERROR(Require(host.kind <= HostStep::Kind::kWhile &&
                                 host.regions.size() == (is_loop ? 1 : 2) &&
                                 !(is_loop && host.regions[0].outputs.empty()),
                             "a host step lacks a region"));
  const auto exists = [&](int buffer) { return IsBelow(buffer, std::ssize(step.buffers)); };
  bool is_whole = exists(host.predicate) && exists(host.pointers);
  for (const auto& [executable, inputs, outputs] : host.regions) {
    RD_RETURN_IF_ERROR(Validate(executable, {.inputs = static_cast<int>(inputs.size()),
                                             .outputs = static_cast<int>(outputs.size())}));
    is_whole &= std::ranges::all_of(inputs, exists) && std::ranges::all_of(outputs, exists);
    for (const auto& [input, output, spare] : host.alternations) {
      is_whole &= IsBelow(input, std::ssize(inputs)) && IsBelow(output, std::ssize(outputs)) &&
                  exists(spare);
    }
    for (const ArenaSlot& slot : executable.arena) {
      is_whole &= std::ranges::count(host.arenas, slot.device, &HostStep::Arena::device) == 1;
    }
  }
  for (const auto& [device, buffer] : host.arenas) is_whole &= IsKnown(device) && exists(buffer);
  return Require(is_whole, "a region uses memory that its step does not have");
}

class Validator {
 public:
  Validator(const Executable& executable, const PortCounts& counts)
      : executable_(executable), counts_(counts) {}

  absl::Status Run() const {
    RD_RETURN_IF_ERROR(CheckPorts());
    RD_RETURN_IF_ERROR(CheckMemory());
    RD_RETURN_IF_ERROR(Require(executable_.digests.size() == executable_.code.size() &&
                                   std::ranges::count(executable_.code, nullptr) == 0,
                               "a kernel lacks its code or its name"));
    for (int i = 0; i < std::ssize(executable_.prepare); ++i) {
      RD_RETURN_IF_ERROR(CheckStep(executable_.prepare[i], i));
    }
    for (const Step& step : executable_.run) RD_RETURN_IF_ERROR(CheckStep(step, std::nullopt));
    return absl::OkStatus();
  }

 private:
  absl::Status CheckPorts() const {
    RD_RETURN_IF_ERROR(Require(std::ssize(executable_.input_ports) == counts_.inputs &&
                                   std::ssize(executable_.output_ports) == counts_.outputs &&
                                   std::ssize(executable_.outputs) == counts_.outputs,
                               "its inputs or outputs are not those of its signature"));
    for (const OutputUse& use : executable_.outputs) {
      RD_RETURN_IF_ERROR(Require(use.in_place_of < counts_.inputs, "an output replaces no input"));
    }
    return absl::OkStatus();
  }

  absl::Status CheckMemory() const {
    const auto are_known = [](const auto& list) {
      return std::ranges::all_of(list, [](const auto& item) { return IsKnown(item.device); });
    };
    RD_RETURN_IF_ERROR(Require(are_known(executable_.input_ports) &&
                                   are_known(executable_.output_ports) &&
                                   are_known(executable_.derived) && are_known(executable_.arena),
                               "memory is on an unknown device"));
    for (const DerivedBuffer& buffer : executable_.derived) {
      RD_RETURN_IF_ERROR(Require(buffer.bytes >= 0, "a size is negative"));
    }
    for (int i = 0; i < std::ssize(executable_.arena); ++i) {
      const ArenaSlot& slot = executable_.arena[i];
      for (const int below : slot.rests_on) {
        RD_RETURN_IF_ERROR(
            Require(IsBelow(below, i) && executable_.arena[below].device == slot.device,
                    "a slot rests on no earlier slot of its device"));
      }
    }
    return absl::OkStatus();
  }

  // `prepared` is its place if it is a prepare step.
  absl::Status CheckStep(const Step& step, std::optional<int> prepared) const {
    RD_RETURN_IF_ERROR(
        Require(IsKnown(step.device) && IsKnown(step.source), "a step is on an unknown device"));
    RD_RETURN_IF_ERROR(
        Require(step.writes.size() == step.buffers.size(), "a step does not say what it writes"));
    RD_RETURN_IF_ERROR(CheckAction(step));
    for (size_t i = 0; i < step.buffers.size(); ++i) {
      const Location location = step.buffers[i];
      RD_RETURN_IF_ERROR(
          Require(Exists(location, prepared), "a step uses memory that does not exist"));
      const Device device = step.kernel == Step::kCopy && i == 0 ? step.source : step.device;
      RD_RETURN_IF_ERROR(Require(step.kernel == Step::kHost || IsOn(location, device),
                                 "a step uses the memory of another device"));
    }
    return absl::OkStatus();
  }

  absl::Status CheckAction(const Step& step) const {
    if (step.kernel == Step::kCopy) {
      return Require(step.buffers.size() == 2 && step.work.scalars.size() == 1,
                     "a copy lacks its two ends or its size");
    }
    if (step.kernel == Step::kHost) return CheckHostStep(step);
    RD_RETURN_IF_ERROR(
        Require(IsBelow(step.kernel, std::ssize(executable_.code)), "a step has no kernel"));
    const CodeImage& image = *executable_.code[step.kernel];
    return Require(IsGpu(step.device)
                       ? !image.name.empty() && IsBelow(step.work.threads - 1, kMaxGpuThreads)
                       : image.name.empty() && IsBelow(image.entry, std::ssize(image.bytes)),
                   "a kernel does not suit its device");
  }

  bool Exists(Location location, std::optional<int> prepared) const {
    switch (location.kind) {
      case Kind::kInput:
        return !prepared && IsBelow(location.index, counts_.inputs);
      case Kind::kWeight:
        return IsBelow(location.index, counts_.weights);
      case Kind::kOutput:
        return !prepared && IsBelow(location.index, counts_.outputs);
      case Kind::kDerived: {
        if (!IsBelow(location.index, std::ssize(executable_.derived))) return false;
        const int dropped_after = executable_.derived[location.index].dropped_after;
        return dropped_after < 0 || (prepared && *prepared <= dropped_after);
      }
      case Kind::kArena:
        return !prepared && IsBelow(location.index, std::ssize(executable_.arena));
    }
    return false;
  }

  bool IsOn(Location location, Device device) const {
    switch (location.kind) {
      case Kind::kInput:
        return executable_.input_ports[location.index].device == device;
      case Kind::kOutput:
        return executable_.output_ports[location.index].device == device;
      case Kind::kDerived:
        return executable_.derived[location.index].device == device;
      case Kind::kArena:
        return executable_.arena[location.index].device == device;
      case Kind::kWeight:
        break;
    }
    return true;
  }

  const Executable& executable_;
  const PortCounts counts_;
};

}  // namespace

absl::Status Validate(const Executable& executable, const PortCounts& counts) {
  return Validator(executable, counts).Run();
}

}  // namespace rondel
