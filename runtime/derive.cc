#include "runtime/derive.h"

#include <memory>
#include <string>
#include <vector>

#include "runtime/batches.h"
#include "runtime/errors.h"
#include "runtime/mapped_buffer.h"
#include "runtime/sequence.h"
#include "runtime/weak_cache.h"
#include "runtime/weight_buffer.h"
#include "runtime/weight_region.h"

namespace rondel {
namespace {

// The derived buffers that some program holds, by what made them.
WeakCache<Buffer>& SharedBuffers() {
  static auto* const shared = new WeakCache<Buffer>;
  return *shared;
}

// For each weight, the last prepare step that reads it; or -1 if none does, or if the run steps do.
std::vector<int> LastReaders(const Executable& executable, size_t weight_count) {
  std::vector<int> readers(weight_count, -1);
  const auto note = [&](const Step& step, int reader) {
    for (const Location location : step.buffers) {
      if (location.kind == Location::Kind::kWeight) readers[location.index] = reader;
    }
  };
  for (int i = 0; i < std::ssize(executable.prepare); ++i) note(executable.prepare[i], i);
  for (const Step& step : executable.run) note(step, -1);
  return readers;
}

class Deriver {
 public:
  Deriver(const Executable& executable, const LoadedCode& code, absl::Span<const BufferRef> weights)
      : executable_(executable),
        code_(code),
        weights_(weights),
        derived_(executable.derived.size()) {
    for (const DerivedBuffer& buffer : executable.derived) {
      if (IsKeptOnHost(buffer)) region_.Expect(buffer.bytes);
    }
  }

  absl::StatusOr<std::vector<BufferRef>> Run() && {
    const std::vector<int> last_readers = LastReaders(executable_, weights_.size());
    for (int i = 0; i < std::ssize(executable_.prepare); ++i) {
      const Step& step = executable_.prepare[i];
      if (!Borrow(step)) RD_RETURN_IF_ERROR(Compute(i));
      for (const Location location : step.buffers) {
        if (IsDerived(location) && executable_.derived[location.index].dropped_after == i) {
          derived_[location.index] = nullptr;
        } else if (location.kind == Location::Kind::kWeight && last_readers[location.index] == i) {
          LetPagesGo(weights_[location.index]);
        }
      }
    }
    // An empty buffer has no step to fill it.
    for (int i = 0; i < std::ssize(derived_); ++i) {
      if (executable_.derived[i].dropped_after < 0) RD_RETURN_IF_ERROR(Allocate(i));
    }
    return std::move(derived_);
  }

 private:
  static bool IsDerived(Location location) { return location.kind == Location::Kind::kDerived; }
  static bool IsKeptOnHost(const DerivedBuffer& buffer) {
    return buffer.dropped_after < 0 && buffer.device == Device::kCpu;
  }

  std::string KeyOf(const Step& step, Location result) const {
    std::string key = absl::StrCat(NameOf(step.device), ":",
                                   step.kernel >= 0 ? executable_.digests[step.kernel] : "");
    for (const Location location : step.buffers) {
      absl::StrAppend(&key, location == result ? "*" : ",",
                      IsDerived(location) ? executable_.derived[location.index].bytes
                                          : weights_[location.index]->version());
    }
    for (const Dim& scalar : step.work.scalars) absl::StrAppend(&key, ";", scalar.constant());
    return key;
  }

  bool Borrow(const Step& step) {
    if (!step.is_shareable) return false;
    std::vector<std::pair<int, BufferRef>> found;
    for (const Location location : step.buffers) {
      if (!IsDerived(location)) continue;
      found.emplace_back(location.index, SharedBuffers().Find(KeyOf(step, location)));
      if (found.back().second == nullptr) return false;
    }
    for (auto& [index, buffer] : found) derived_[index] = std::move(buffer);
    return true;
  }

  absl::Status Allocate(int index) {
    if (derived_[index] != nullptr) return absl::OkStatus();
    const DerivedBuffer& buffer = executable_.derived[index];
    RD_ASSIGN_OR_RETURN(derived_[index], IsKeptOnHost(buffer)
                                             ? region_.Allocate(buffer.bytes)
                                             : AllocateWeight(buffer.bytes, buffer.device));
    return absl::OkStatus();
  }

  absl::Status Compute(int number) {
    const Step& step = executable_.prepare[number];
    for (const Location location : step.buffers) {
      if (IsDerived(location)) RD_RETURN_IF_ERROR(Allocate(location.index));
    }
    Sequence sequence(executable_, executable_.prepare, {{KindOf(step), number, number + 1}},
                      code_);
    RD_RETURN_IF_ERROR(sequence.Size({}));
    const Call once = {.keep_memory = false};
    Progress progress = {once, {.weights = weights_, .derived = derived_}};
    RD_RETURN_IF_ERROR(sequence.Run(progress));
    for (const Location location : step.buffers) {
      if (!step.is_shareable || !IsDerived(location)) continue;
      SharedBuffers().Share(KeyOf(step, location), derived_[location.index]);
    }
    return absl::OkStatus();
  }

  const Executable& executable_;
  const LoadedCode& code_;
  const absl::Span<const BufferRef> weights_;
  std::vector<BufferRef> derived_;
  WeightRegion region_;
};

}  // namespace

absl::StatusOr<std::vector<BufferRef>> Derive(const Executable& executable, const LoadedCode& code,
                                              absl::Span<const BufferRef> weights) {
  return Deriver(executable, code, weights).Run();
}

}  // namespace rondel
