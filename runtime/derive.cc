#include "runtime/derive.h"

#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "runtime/dispatch.h"
#include "runtime/errors.h"

namespace rondel {
namespace {

// The derived buffers that some program holds, by what made them. It keeps none of them alive.
class SharedBuffers {
 public:
  static SharedBuffers& Instance() {
    static auto* const shared = new SharedBuffers;
    return *shared;
  }

  BufferRef Find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    const auto found = buffers_.find(key);
    return found != buffers_.end() ? found->second.lock() : nullptr;
  }

  void Offer(const std::string& key, const BufferRef& buffer) {
    const std::lock_guard lock(mutex_);
    if (buffers_.size() >= next_sweep_) {
      absl::erase_if(buffers_, [](const auto& entry) { return entry.second.expired(); });
      next_sweep_ = 2 * buffers_.size() + 64;
    }
    buffers_[key] = buffer;
  }

 private:
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::weak_ptr<Buffer>> buffers_;
  size_t next_sweep_ = 0;
};

class Deriver {
 public:
  Deriver(const Executable& executable, const MappedCode& code, absl::Span<const BufferRef> weights)
      : executable_(executable),
        code_(code),
        weights_(weights),
        derived_(executable.derived.size()) {}

  absl::StatusOr<std::vector<BufferRef>> Run() && {
    for (int i = 0; i < std::ssize(executable_.prepare); ++i) {
      const Step& step = executable_.prepare[i];
      if (!Borrow(step)) RD_RETURN_IF_ERROR(Compute(step));
      for (const Location location : step.buffers) {
        if (IsDerived(location) && executable_.derived[location.index].dropped_after == i) {
          derived_[location.index] = nullptr;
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

  std::string KeyOf(const Step& step, Location result) const {
    std::string key = executable_.digests[step.kernel];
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
      found.emplace_back(location.index, SharedBuffers::Instance().Find(KeyOf(step, location)));
      if (found.back().second == nullptr) return false;
    }
    for (auto& [index, buffer] : found) derived_[index] = std::move(buffer);
    return true;
  }

  absl::Status Allocate(int index) {
    if (derived_[index] != nullptr) return absl::OkStatus();
    RD_ASSIGN_OR_RETURN(derived_[index], Buffer::Allocate(executable_.derived[index].bytes));
    return absl::OkStatus();
  }

  absl::Status Compute(const Step& step) {
    for (const Location location : step.buffers) {
      if (IsDerived(location)) RD_RETURN_IF_ERROR(Allocate(location.index));
    }
    Dispatch dispatch({&step, 1}, code_);
    RD_RETURN_IF_ERROR(dispatch.Size({}));
    const auto address_of = [&](Location location) -> void* {
      return (IsDerived(location) ? derived_[location.index] : weights_[location.index])->data();
    };
    RD_RETURN_IF_ERROR(dispatch.Run(address_of).status);
    for (const Location location : step.buffers) {
      if (!step.is_shareable || !IsDerived(location)) continue;
      SharedBuffers::Instance().Offer(KeyOf(step, location), derived_[location.index]);
    }
    return absl::OkStatus();
  }

  const Executable& executable_;
  const MappedCode& code_;
  const absl::Span<const BufferRef> weights_;
  std::vector<BufferRef> derived_;
};

}  // namespace

absl::StatusOr<std::vector<BufferRef>> Derive(const Executable& executable, const MappedCode& code,
                                              absl::Span<const BufferRef> weights) {
  return Deriver(executable, code, weights).Run();
}

}  // namespace rondel
