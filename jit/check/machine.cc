#include "jit/check/machine.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "jit/check/grid_order.h"
#include "jit/check/memories.h"
#include "jit/interpret/scalar.h"
#include "runtime/errors.h"
#include "runtime/sync/fork_gate.h"

namespace rondel::check {
namespace {

// A loop that runs until floats converge never ends when they are all infinity.
constexpr int64_t kMaxBlindTrips = 100'000;

// A value, which never changes. One that is small lies in the slot itself.
struct Slot {
  const std::byte* data() const {
    return outside != nullptr ? outside : reinterpret_cast<const std::byte*>(&bits);
  }

  uint64_t BitsAs(DType dtype) const {
    uint64_t element = 0;
    std::memcpy(&element, data(), SizeOf(dtype));
    return dtype == DType::kBool && element != 0 ? 1 : element;
  }
  int64_t integer() const { return static_cast<int64_t>(BitsAs(DType::kInt64)); }
  bool holds() const { return *data() != std::byte{0}; }

  // Gives the memory for a new value.
  absl::StatusOr<std::byte*> Renew(int64_t count, int bytes) {
    *this = {};
    if (count <= int64_t{sizeof(bits)} / bytes) return reinterpret_cast<std::byte*>(&bits);
    RD_ASSIGN_OR_RETURN(owner, AllocateElements(count, bytes));
    outside = owner->data();
    return owner->data();
  }

  uint64_t bits = 0;
  const std::byte* outside = nullptr;
  BufferRef owner = nullptr;
};

class Machine {
 public:
  Machine(const Plan& plan, const Call& call, GridOrder order)
      : plan_(plan),
        call_(call),
        order_(std::move(order)),
        memories_(plan, order_),
        slots_(plan.slot_count) {}

  absl::Status Run(absl::Span<void* const> buffers, bool has_steps) {
    RD_RETURN_IF_ERROR(AddMemories(buffers));
    for (const auto& [slot, bits] : plan_.constants) slots_[slot].bits = ValueOf(bits);
    if (has_steps) RD_RETURN_IF_ERROR(RunStrands());
    return memories_.Finish();
  }

 private:
  int64_t ValueOf(const Dim& dim) const { return Evaluate(dim, call_.symbols); }

  Sizes SizesOf(const Shape& shape) const {
    Sizes sizes;
    for (const Dim& dim : shape) sizes.push_back(ValueOf(dim));
    return sizes;
  }

  absl::Status AddMemories(absl::Span<void* const> buffers) {
    const KernelCall& kernel = plan_.call;
    std::vector<void*> data(buffers.begin(), buffers.begin() + kernel.operand_count);
    data.resize(kernel.memory_count());
    buffers.remove_prefix(kernel.operand_count);
    for (const Graph::Output& result : kernel.results()) {
      if (result.replaces >= 0) continue;
      data[result.value->id] = buffers.front();
      buffers.remove_prefix(1);
    }
    for (int memory = 0; memory < kernel.memory_count(); ++memory) {
      auto* const bytes = static_cast<std::byte*>(data[memory]);
      slots_[memory].outside = bytes;
      RD_RETURN_IF_ERROR(memories_.Add(SizesOf(kernel.TypeOf(memory).shape), bytes));
    }
    return absl::OkStatus();
  }

  // A strand that fails for want of another's write is set aside. If that write comes, the fault is
  // a race, whichever of the two ran first.
  absl::Status RunStrands() {
    absl::Status first_set_aside;
    do {
      is_stuck_ = false;
      const absl::Status status = RunStrand();
      if (!is_stuck_ && !memories_.has_read_too_soon()) RD_RETURN_IF_ERROR(status);
      first_set_aside.Update(status);
    } while (order_.NextStrand());
    return first_set_aside;
  }

  absl::Status RunStrand() {
    memories_.BeginStrand();
    do {
      for (int axis = 0; axis < std::ssize(plan_.call.grid); ++axis) {
        slots_[plan_.SlotOfProgramId(axis)].bits = order_.index(axis);
      }
      RD_RETURN_IF_ERROR(Pause());
      RD_RETURN_IF_ERROR(RunBlock(plan_.body));
    } while (order_.NextStepOfStrand());
    return memories_.EndStrand();
  }

  absl::Status Pause() const {
    LetForkPass();
    return call_.stop != nullptr ? (*call_.stop)() : absl::OkStatus();
  }

  absl::Status RunBlock(const Block& block) {
    for (const auto& [action, spent] : block.instructions) {
      RD_RETURN_IF_ERROR(std::visit([this](const auto& each) { return Do(each); }, action));
      for (const int slot : spent) slots_[slot] = {};
    }
    return absl::OkStatus();
  }

  absl::Status Do(const Instruction::Scalar& scalar) {
    std::array<uint64_t, 3> bits = {};
    for (size_t i = 0; i < scalar.operands.size(); ++i) {
      const bool is_condition = scalar.op == ScalarOp::kSelect && i == 0;
      bits[i] =
          slots_[scalar.operands[i]].BitsAs(is_condition ? DType::kBool : scalar.operand_dtype);
    }
    slots_[scalar.result].bits = EvaluateScalar(scalar.op, scalar.operand_dtype, scalar.dtype,
                                                {bits.data(), scalar.operands.size()});
    return absl::OkStatus();
  }

  absl::Status Do(const Instruction::Stretch& stretch) {
    absl::InlinedVector<void*, 8> inputs;
    absl::InlinedVector<void*, 8> outputs;
    for (const int slot : stretch.operands) {
      inputs.push_back(const_cast<std::byte*>(slots_[slot].data()));
    }
    for (size_t i = 0; i < stretch.results.size(); ++i) {
      RD_ASSIGN_OR_RETURN(outputs.emplace_back(),
                          slots_[stretch.results[i]].Renew(ValueOf(stretch.result_bytes[i]), 1));
    }
    absl::Status status = plan_.evaluators[stretch.evaluator]({.inputs = inputs,
                                                               .outputs = outputs,
                                                               .symbols = call_.symbols,
                                                               .keep_memory = false,
                                                               .max_threads = call_.max_threads});
    if (status.code() != IndexError.code || stretch.site == kNone) return status;
    return memories_.OutOfBounds(stretch.site, {{}, std::string(status.message())});
  }

  absl::Status Do(const Instruction::Load& load) {
    RD_RETURN_IF_ERROR(Aim(load.source, target_));
    RD_RETURN_IF_ERROR(memories_.CheckLoad(target_));
    const DType dtype = plan_.call.TypeOf(plan_.sites[target_.site].memory).dtype;
    Slot& result = slots_[load.result] = {.outside = memories_.Lend(target_)};
    if (result.outside != nullptr || plan_.Skips(dtype)) return absl::OkStatus();
    RD_ASSIGN_OR_RETURN(std::byte* const out,
                        result.Renew(ProductOf(target_.shape), SizeOf(dtype)));
    memories_.Gather(target_, out);
    return absl::OkStatus();
  }

  absl::Status Do(const Instruction::Store& store) {
    RD_RETURN_IF_ERROR(Aim(store.destination, target_));
    return memories_.Store(target_, Bind(store.values));
  }

  absl::Status Do(const Instruction::StartCopy& start) {
    Target source;
    Target destination;
    RD_RETURN_IF_ERROR(Aim(start.source, source));
    RD_RETURN_IF_ERROR(Aim(start.destination, destination));
    RD_RETURN_IF_ERROR(Aim(start.semaphore, target_));
    return memories_.StartCopy(std::move(source), std::move(destination), target_);
  }

  absl::Status Do(const Instruction::Wait& wait) {
    RD_RETURN_IF_ERROR(Aim(wait.semaphore, target_));
    return memories_.Wait(target_);
  }

  absl::Status Do(const Instruction::Branch& branch) {
    const Block& block = branch.blocks[slots_[branch.predicate].holds() ? 0 : 1];
    RD_RETURN_IF_ERROR(RunBlock(block));
    for (size_t i = 0; i < block.results.size(); ++i) {
      slots_[branch.results[i]] = slots_[block.results[i]];
    }
    return absl::OkStatus();
  }

  absl::Status Do(const Instruction::Loop& loop) {
    for (const auto& [initial, slot, bytes] : loop.carried) slots_[slot] = slots_[initial];
    bool goes_on = slots_[loop.predicate].holds();
    for (int64_t trips = 1; goes_on; ++trips) {
      const uint64_t effects = memories_.effects();
      RD_RETURN_IF_ERROR(Pause());
      RD_RETURN_IF_ERROR(RunBlock(loop.body));
      goes_on = slots_[loop.body.results.back()].holds();
      const bool has_changed = Carry(loop) || memories_.effects() != effects;
      if (!goes_on || !plan_.call.check) continue;
      if (loop.is_blind && (!has_changed || trips == kMaxBlindTrips)) {
        return ValueError(plan_.call.name, ": a loop that ends by comparing floats is still going ",
                          "after trip ", trips, "; check it without skip_floating_point");
      }
      is_stuck_ = !has_changed;
      if (is_stuck_) {
        return ValueError(plan_.call.name, ": a loop never ends, since its trips change nothing");
      }
    }
    return absl::OkStatus();
  }

  // Readies the values for the next trip, and says whether any differs.
  bool Carry(const Instruction::Loop& loop) {
    absl::InlinedVector<Slot, 4> next;
    for (const int slot : loop.body.results) next.push_back(slots_[slot]);
    bool differs = false;
    for (size_t i = 0; i < loop.carried.size(); ++i) {
      Slot& slot = slots_[loop.carried[i].slot];
      differs =
          differs || std::memcmp(slot.data(), next[i].data(), ValueOf(loop.carried[i].bytes)) != 0;
      slot = std::move(next[i]);
    }
    return differs;
  }

  BoundAddress::Array Bind(const ArrayPlan& array) const {
    if (array.slot != kNone) return {SizesOf(array.shape), slots_[array.slot].data()};
    uint64_t first = 0;
    for (const int slot : array.offsets) first += slots_[slot].integer();
    return {SizesOf(array.shape), nullptr, static_cast<int64_t>(first), ValueOf(array.step)};
  }

  absl::Status Aim(const AddressPlan& address, Target& target) const {
    const Sizes& extents = memories_.ShapeOf(address.site);
    BoundAddress bound = {SizesOf(address.shape)};
    if (ProductOf(bound.shape) > kMaxElements) {
      return MemoryError(plan_.call.name, ": an access has too many elements");
    }
    for (const auto& [block_size, block_index, indices] : address.axes) {
      bound.axes.push_back({extents[bound.axes.size()], ValueOf(block_size),
                            slots_[block_index].integer(), Bind(indices)});
    }
    if (address.mask) bound.mask = Bind(*address.mask);
    target.site = address.site;
    target.shape = bound.shape;
    const std::optional<BadIndex> bad = FindFootprint(bound, target.footprint);
    return bad ? memories_.OutOfBounds(address.site, *bad) : absl::OkStatus();
  }

  const Plan& plan_;
  const Call& call_;
  GridOrder order_;
  Memories memories_;
  std::vector<Slot> slots_;
  // Kept for the sake of its memory.
  Target target_;
  // The strand is in a loop that only another's write could end.
  bool is_stuck_ = false;
};

}  // namespace

absl::Status RunKernel(const Plan& plan, absl::Span<void* const> buffers, const Call& call) {
  const KernelCall& kernel = plan.call;
  std::vector<int64_t> sizes;
  bool has_steps = true;
  for (const GridAxis& axis : kernel.grid) {
    int64_t size = Evaluate(axis.size, call.symbols);
    if (axis.operand >= 0) std::memcpy(&size, buffers[axis.operand], sizeof(size));
    if (size < 0 || size > kMaxGridSize) {
      return IndexError(kernel.name, ": a grid's size must be from 0 to ", kMaxGridSize, ", not ",
                        size);
    }
    has_steps &= size > 0;
    sizes.push_back(std::max<int64_t>(size, 1));
  }
  const auto seed = kernel.check ? std::optional(kernel.check->seed) : std::nullopt;
  return Machine(plan, call, GridOrder(kernel.grid, sizes, seed)).Run(buffers, has_steps);
}

}  // namespace rondel::check
