// The memories of one run of a kernel. Every access goes through here, and is checked on its way.
//
// Within a strand, accesses happen in order, and a copy lasts from its start to its wait. Nothing
// orders the accesses of two strands. A race is two accesses to an element, one of them a write,
// that these rules leave unordered, so it does not depend on when either really ran.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "jit/check/footprint.h"
#include "jit/check/grid_order.h"
#include "jit/check/plan.h"
#include "jit/check/shadow.h"
#include "runtime/buffer.h"

namespace rondel::check {

// What one access touches.
struct Target {
  int site = kNone;
  Sizes shape = {};
  Footprint footprint = {};
};

// Memory for that many elements, or an error if it cannot be had.
absl::StatusOr<BufferRef> AllocateElements(int64_t count, int bytes);

class Memories {
 public:
  // Both must outlive it. `order` says which step is running.
  Memories(const Plan& plan, const GridOrder& order);

  // Takes each of the kernel's memories in turn. It allocates the data of scratch.
  absl::Status Add(Sizes shape, std::byte* data);
  const Sizes& ShapeOf(int site) const { return At(site).shape; }

  void BeginStrand();
  absl::Status EndStrand() const;
  // Deals with what no step has written of the results.
  absl::Status Finish();

  // A load is a check, and then one of the two ways to get its elements.
  absl::Status CheckLoad(const Target& source);
  // Null unless the elements lie together, and will never change.
  const std::byte* Lend(const Target& source) const;
  void Gather(const Target& source, std::byte* out) const;

  absl::Status Store(const Target& destination, const BoundAddress::Array& values);
  absl::Status StartCopy(Target source, Target destination, const Target& semaphore);
  absl::Status Wait(const Target& semaphore);

  absl::Status OutOfBounds(int site, const BadIndex& bad) const;

  // Grows with each store, start and wait.
  uint64_t effects() const { return effects_; }
  // Whether this strand failed by reading an element that another may yet write.
  bool has_read_too_soon() const { return has_read_too_soon_; }

 private:
  struct Memory {
    DType dtype;
    int bytes;
    Sizes shape;
    std::byte* data;
    BufferRef owner = nullptr;
    bool is_constant = false;
    bool is_scratch = false;
    bool starts_written = false;
    // Strands could race on it.
    bool is_shared = false;
    History reads = {};
    History writes = {};
    Claims copy_reads = {};
    Claims copy_writes = {};
  };

  struct Copy {
    uint64_t number;
    Target source;
    Target destination;
    // The step that started it.
    uint64_t step;
  };

  Memory& At(int site) { return memories_[plan_.sites[site].memory]; }
  const Memory& At(int site) const { return memories_[plan_.sites[site].memory]; }
  Stamp StampOf(int site, uint64_t step) const { return step * plan_.sites.size() + site; }
  Stamp Now(int site) const { return StampOf(site, order_.number()); }

  absl::Status CheckRaces(const Target& target, bool writes) const;
  absl::Status NoteRead(const Target& source, Stamp stamp);
  // Gives the first that is unwritten, if that is an error. Otherwise fills them all.
  std::optional<int64_t> HandleUnwritten(Memory& memory, const Footprint& footprint) const;
  absl::Status Write(const Target& destination, const BoundAddress::Array& values, Stamp stamp);
  absl::Status Perform(const Copy& copy);
  absl::StatusOr<std::deque<Copy>*> CopiesOf(const Target& semaphore);

  std::vector<int64_t> ElementAt(int memory, int64_t position) const;
  absl::Status Report(Finding::Kind kind, int memory, std::vector<int64_t> element,
                      absl::Span<const Stamp> accesses, absl::string_view explanation = "") const;

  const Plan& plan_;
  const GridOrder& order_;
  const CheckOptions options_;
  std::vector<Memory> memories_;
  // The unfinished ones, by their semaphore's memory and position.
  std::map<std::pair<int, int64_t>, std::deque<Copy>> copies_;
  Stamp first_of_strand_ = 0;
  uint64_t effects_ = 0;
  bool has_read_too_soon_ = false;
};

}  // namespace rondel::check
