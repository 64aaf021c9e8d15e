#include "jit/user_kernel/access.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "jit/graph/build.h"

namespace rondel::user_kernel {
namespace {

Value Both(const Value& a, const Value& b) { return a ? a & b : b; }

Value MaskOrTrue(const Target& target) {
  return target.mask ? build::Broadcast(target.mask, target.shape)
                     : build::Integer(DType::kBool, 1, target.shape);
}

Value PositionsOf(const Target& target) {
  const Value linear = ValuesOf(target.line, target.shape);
  return target.from_data ? target.from_data + linear : linear;
}

// Marks the axes of the shape along which the line alone tells elements apart: all of its own, if
// each stride is longer than the shorter ones reach.
void MarkDistinguished(const Line& line, const Shape& shape, std::vector<bool>& distinguished) {
  std::vector<std::pair<Dim, int>> moving;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    const Dim& stride = line.strides[axis];
    if (stride != 0) moving.emplace_back(stride.Bounds().min < 0 ? -stride : stride, axis);
  }
  std::ranges::stable_sort(moving, {}, [](const auto& each) { return each.first.Bounds().max; });
  Dim span = 0;
  for (const auto& [stride, axis] : moving) {
    if (!ProvablyLess(span, stride)) return;
    span = span + stride * (shape[axis] - 1);
  }
  for (const auto& [stride, axis] : moving) distinguished[axis] = true;
}

class Resolver {
 public:
  Resolver(RoutineWriter& writer, const Grid& grid, const Reference& reference)
      : writer_(writer),
        grid_(grid),
        reference_(reference),
        address_(reference.address),
        shape_(address_.shape()),
        distinguished_(shape_.size()) {}

  Target Run() {
    const TensorType& memory = address_.memory().type();
    Target target = {.area = reference_.area,
                     .memory = {memory.dtype, {ElementCount(memory.shape)}},
                     .shape = shape_,
                     .line = {0, std::vector<Dim>(shape_.size())},
                     .mask = reference_.mask,
                     .mask_slacks = std::vector<Dim>()};
    if (target.mask && (IsVolatile(target.mask) || !AddSlacks(target.mask, *target.mask_slacks))) {
      target.mask_slacks.reset();
    }
    if (target.mask && target.mask_slacks && target.mask_slacks->empty()) target.mask = {};
    for (int axis = 0; axis < address_.rank(); ++axis) AddAxis(axis, target);
    target.is_unique = true;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      target.is_unique &= distinguished_[axis] || shape_[axis].Bounds().max <= 1;
    }
    return target;
  }

 private:
  // Adds a slack unless it is known to hold. Returns whether it ever may.
  bool AddSlack(const Dim& slack, std::vector<Dim>& slacks) const {
    if (!grid_.Holds(slack)) slacks.push_back(slack);
    return !grid_.Holds(-1 - slack);
  }

  // Understands conjunctions of comparisons of lines. The slacks are enough for it to be all true.
  bool AddSlacks(const Value& mask, std::vector<Dim>& slacks, int depth = 0) {
    constexpr int kMaxDepth = 6;
    const Opcode opcode = mask->opcode();
    const ScalarOp op = mask->operation().scalar_op;
    if (depth > kMaxDepth || writer_.IsInMemory(mask)) return false;
    if (opcode == Opcode::kConstant) return mask->ints()[0] != 0;
    if (IsView(opcode)) return AddSlacks(mask->operand(0), slacks, depth + 1);
    if (opcode != Opcode::kMap) return false;
    if (op == ScalarOp::kAnd) {
      return AddSlacks(mask->operand(0), slacks, depth + 1) &&
             AddSlacks(mask->operand(1), slacks, depth + 1);
    }
    if ((op != ScalarOp::kLess && op != ScalarOp::kLessEqual) ||
        mask->operand(0).dtype() == DType::kUInt64) {
      return false;
    }
    const std::optional<Line> low = LineOf(writer_, mask->operand(0), mask.shape());
    const std::optional<Line> high = LineOf(writer_, mask->operand(1), mask.shape());
    if (!low || !high) return false;
    const Reach lows = ReachOf(*low, mask.shape());
    const Reach highs = ReachOf(*high, mask.shape());
    // These keep both sides from wrapping.
    constexpr int64_t kFar = int64_t{1} << 60;
    for (const Dim& first : {lows.first, highs.first}) {
      if (!IsTame(first)) slacks.insert(slacks.end(), {kFar + first, kFar - first});
    }
    return AddSlack(highs.first - lows.last - (op == ScalarOp::kLess ? 1 : 0), slacks);
  }

  void AddAxis(int axis, Target& target) {
    const Shape& sizes = address_.memory().shape();
    const Dim& size = sizes[axis];
    const Dim& block = address_.block_size(axis);
    const Dim stride = ElementCount(absl::MakeSpan(sizes).subspan(axis + 1));
    const Dim origin = CheckedBlockIndex(axis) * block;
    const Value& indices = reference_.indices[axis];
    const std::optional<Line> line = LineOf(writer_, indices, shape_);

    Reach reach = {0, block - 1};
    if (line) {
      const Reach own = ReachOf(*line, shape_);
      CheckLine(axis, *line, own);
      if (origin == 0 || grid_.Holds(block - 1 - own.last)) reach = own;
      MarkDistinguished(*line, shape_, distinguished_);
      target.line = target.line + *line * stride;
    } else {
      Freeze(indices);
      Freeze(reference_.mask);
      UnlessEmpty([&] { CheckEach(axis, indices); });
      const Value term = indices * build::DimValue(stride);
      target.from_data = target.from_data ? target.from_data + term : term;
    }
    target.line.start = target.line.start + origin * stride;
    target.reaches.push_back({origin + reach.first, origin + reach.last});

    const bool divides = Mod(size, block) == 0 && ProvablyLessEqual(block, size);
    if (block == size || divides || grid_.Holds(size - 1 - origin - reach.last)) return;
    const Value inside =
        (line ? ValuesOf(*line, shape_) : indices) < build::DimValue(size - origin);
    target.mask = Both(target.mask, inside);
    if (target.mask_slacks && !AddSlack(size - origin - 1 - reach.last, *target.mask_slacks)) {
      target.mask_slacks.reset();
    }
  }

  std::string Message(absl::string_view what, int axis, absl::string_view limit) const {
    const std::string& place = address_.place();
    const std::string where = absl::StrCat(reference_.name, place.empty() ? "" : " at ", place);
    return absl::StrCat(absl::StrReplaceAll(where, {{"{}", "{ }"}}), ": ", what,
                        " {} is out of range for axis ", axis, limit);
  }

  std::string IndexMessage(int axis) const {
    return Message("index", axis, absl::StrCat(" of size ", address_.block_size(axis).ToString()));
  }

  Dim CheckedBlockIndex(int axis) {
    const Dim& size = address_.memory().dim(axis);
    const Dim& block = address_.block_size(axis);
    Dim index = DimOf(writer_, reference_.block_index[axis]);
    if (index == 0 || (grid_.Holds(index) && grid_.Holds(size - 1 - index * block))) return index;
    const Dim count = Max(CeilDiv(size, block), 1);
    const std::string limit = absl::StrCat(", which has ", count.ToString(), " blocks");
    writer_.Add({Require{index, count, Message("block index", axis, limit)}});
    return index;
  }

  void CheckLine(int axis, const Line& line, const Reach& reach) {
    const Dim& block = address_.block_size(axis);
    const bool starts_inside = grid_.Holds(reach.first);
    if (starts_inside && grid_.Holds(block - 1 - reach.last)) return;
    if (!reference_.mask) {
      return UnlessEmpty([&] {
        if (!starts_inside) writer_.Add({Require{reach.first, block, IndexMessage(axis)}});
        if (starts_inside || reach.last != reach.first) {
          writer_.Add({Require{reach.last, block, IndexMessage(axis)}});
        }
      });
    }
    // Only a line that crosses an edge needs its mask looked at. The last slack may wrap, but not
    // when the others hold.
    Freeze(reference_.mask);
    writer_.Add({Branch{{reach.first, block - 1 - reach.first, block - 1 - reach.last},
                        {},
                        writer_.Nested([&] { CheckEach(axis, ValuesOf(line, shape_)); })}});
  }

  void CheckEach(int axis, const Value& indices) {
    Value ok = (0.0 <= indices) & (indices < build::DimValue(address_.block_size(axis)));
    if (reference_.mask) ok = ok | ~reference_.mask;
    const Value checked =
        build::Check(build::Broadcast(indices, ok.shape()), ok, IndexMessage(axis));
    writer_.Flush({.to_store = {checked}});
  }

  // If the user's steps race, it may differ each time that it is computed.
  bool IsVolatile(const Value& value) const {
    return writer_.Reads(value,
                         [&](int area) { return writer_.area(area).kind == Area::Kind::kResult; });
  }

  // What has been checked must not change before it is used.
  void Freeze(const Value& value) {
    if (!value) return;
    RoutineWriter::Request request;
    (IsVolatile(value) ? request.to_store : request.to_settle).push_back(value);
    writer_.Flush(request);
  }

  void UnlessEmpty(absl::FunctionRef<void()> write) {
    const Dim slack = ElementCount(shape_) - 1;
    if (ProvablyNonNegative(slack)) return write();
    writer_.Add({Branch{{slack}, writer_.Nested(write), {}}});
  }

  RoutineWriter& writer_;
  const Grid& grid_;
  const Reference& reference_;
  const Address& address_;
  const Shape& shape_;
  std::vector<bool> distinguished_;
};

// Where the elements start, if a kernel can take them as a buffer of their own.
std::optional<Place> PlaceOf(const Target& target, Device device) {
  if (target.mask || target.from_data) return std::nullopt;
  Dim count = 1;
  for (size_t axis = target.shape.size(); axis-- > 0;) {
    if (target.shape[axis] != 1 && target.line.strides[axis] != count) return std::nullopt;
    count = count * target.shape[axis];
  }
  const Dim offset = target.line.start * SizeOf(target.memory.dtype);
  if (IsGpu(device) && count != 1 && Mod(offset, loop::kMaxAccessBytes) != 0) return std::nullopt;
  return Place{target.area, offset};
}

Target Unmasked(Target target) {
  target.mask = {};
  return target;
}

RoutineWriter::Assignment AssignmentTo(RoutineWriter& writer, const Target& destination,
                                       const Value& values) {
  const Value spread = build::Broadcast(values, destination.shape);
  if (const std::optional<Place> place = PlaceOf(destination, writer.device())) {
    return {spread, *place};
  }
  const Value whole = writer.ReadToPick(destination.area, destination.memory);
  return {Value({.opcode = Opcode::kScatter, .type = whole.type(), .ints = {destination.is_unique}},
                {whole, PositionsOf(destination), spread, MaskOrTrue(destination)}),
          {destination.area}};
}

}  // namespace

Target Resolve(RoutineWriter& writer, const Grid& grid, const Reference& reference) {
  return Resolver(writer, grid, reference).Run();
}

Value Load(RoutineWriter& writer, const Target& source) {
  const TensorType type = {source.memory.dtype, source.shape};
  if (const std::optional<Place> place = PlaceOf(source, writer.device())) {
    return writer.Read(*place, type);
  }
  const Value whole = writer.ReadToPick(source.area, source.memory);
  if (!source.mask && !source.from_data) return Pick(whole, source.line, source.shape);
  const Value unmasked =
      source.mask && source.mask_slacks ? Load(writer, Unmasked(source)) : Value();
  Value loaded({Opcode::kMaskedGather, type}, {whole, PositionsOf(source), MaskOrTrue(source)});
  if (unmasked) writer.AddShortcut(loaded, {*source.mask_slacks, unmasked});
  return loaded;
}

void Store(RoutineWriter& writer, const Target& destination, const Value& values) {
  if (!PlaceOf(destination, writer.device())) {
    // Other steps own the rest of the area, so a scatter must be in place: nothing that is computed
    // with it may read there.
    const auto reads_there = [&](const Value& value) {
      return value && writer.Reads(value, [&](int area) { return area == destination.area; });
    };
    RoutineWriter::Request before = {.doomed = {destination.area}};
    if (reads_there(values)) before.to_store = {values};
    for (const Value& value : {destination.from_data, destination.mask}) {
      if (reads_there(value)) before.to_settle.push_back(value);
    }
    writer.Flush(before);
  }
  RoutineWriter::Assignment assignment = AssignmentTo(writer, destination, values);
  if (destination.mask && destination.mask_slacks) {
    const RoutineWriter::Assignment quick = AssignmentTo(writer, Unmasked(destination), values);
    assignment.shortcut = {*destination.mask_slacks, quick.value, quick.place};
  }
  writer.Flush({.assignments = {std::move(assignment)}});
}

}  // namespace rondel::user_kernel
