#include "jit/property/random_program.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace rondel::property {
namespace {

using enum DType;

constexpr double kInexact = -1;
constexpr double kFreshBound = 3;
constexpr double kLarge = 1e6;
constexpr int64_t kMaxCount = 40'000;

Argument Of(DType dtype) { return Int(static_cast<int64_t>(dtype)); }

}  // namespace

Argument Dims(absl::Span<const Dim> dims) {
  Argument::List list;
  for (const Dim& dim : dims) list.push_back({dim});
  return {list};
}

BufferRef RandomElements(std::mt19937_64& random, DType dtype, int64_t count) {
  BufferRef buffer = Buffer::Allocate(count * SizeOf(dtype)).value();
  for (int64_t i = 0; i < count; ++i) {
    const auto number = static_cast<int64_t>(dtype == kBool ? random() % 2 : random() % 7);
    const uint64_t bits =
        EncodeInteger(dtype, IsUnsigned(dtype) || dtype == kBool ? number / (dtype == kBool ? 1 : 2)
                                                                 : number - 3);
    std::memcpy(buffer->data() + i * SizeOf(dtype), &bits, SizeOf(dtype));
  }
  return buffer;
}

RandomProgram::RandomProgram(uint64_t seed, std::vector<Dim> symbols, Flavor flavor)
    : seed_(seed), symbols_(std::move(symbols)), flavor_(flavor), random_(seed) {
  if (flavor == Flavor::kLayers) {
    argument_types_ = {AnyImageType()};
    return;
  }
  for (const Dim& symbol : symbols_) {
    Shape shape = AnyShape();
    shape.resize(std::min<size_t>(shape.size(), 2));
    shape.insert(shape.begin() + Below(std::ssize(shape) + 1), symbol);
    argument_types_.push_back({AnyDType(), shape});
  }
  argument_types_.push_back({AnyDType(), AnyShape()});
  for (int64_t i = Below(3); i > 0; --i) {
    Shape shape = OneIn(2) ? argument_types_.back().shape : AnyShape();
    for (Dim& dim : shape) dim = dim.is_constant() ? dim : 5;
    captured_.push_back(Weight(AnyDType(), shape));
  }
}

std::vector<RandomProgram::Result> RandomProgram::Record(Tracer& tracer,
                                                         absl::Span<const Tensor> arguments) {
  random_.seed(~seed_);
  tracer_ = &tracer;
  if (flavor_ == Flavor::kLayers) return RecordLayers(arguments.front());
  pool_ = captured_;
  pool_.insert(pool_.end(), arguments.begin(), arguments.end());
  bounds_.clear();
  for (const Tensor& tensor : pool_) BoundOf(tensor) = kMaxBound;
  AddSteps(2 + Below(flavor_ == Flavor::kRegions ? 12 : 24));

  std::vector<Result> results;
  for (size_t i = 0; i < pool_.size(); ++i) {
    if (i + 1 == pool_.size() || OneIn(4)) results.push_back({pool_[i], BoundOf(pool_[i]) >= 0});
  }
  pool_.clear();
  return results;
}

void RandomProgram::AddSteps(int64_t count) {
  static constexpr std::array kSteps = {
      &RandomProgram::AddMap,       &RandomProgram::AddMap,       &RandomProgram::AddMap,
      &RandomProgram::AddView,      &RandomProgram::AddView,      &RandomProgram::AddReshape,
      &RandomProgram::AddWrite,     &RandomProgram::AddWrite,     &RandomProgram::AddJoin,
      &RandomProgram::AddReduction, &RandomProgram::AddReduction, &RandomProgram::AddLookup,
      &RandomProgram::AddProduct,   &RandomProgram::AddWindows,   &RandomProgram::AddInexact};
  for (; count > 0; --count) {
    if (flavor_ == Flavor::kRegions && depth_ < 3 && OneIn(6)) {
      OneIn(2) ? AddBranches() : AddLoop();
    } else {
      (this->*kSteps[Below(kSteps.size())])();
    }
  }
}

int64_t RandomProgram::Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

DType RandomProgram::AnyDType() {
  if (!OneIn(3)) return kFloat32;
  return OneOf({kBool, kInt8, kUInt8, kInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat64});
}

Dim RandomProgram::AnySize() {
  if (!symbols_.empty() && OneIn(6)) return symbols_[Below(std::ssize(symbols_))];
  if (OneIn(40)) return 0;
  return OneIn(3) ? OneOf({15, 16, 17, 24, 31, 33, 48, 64, 67, 130}) : 1 + Below(8);
}

Shape RandomProgram::AnyShape() {
  if (OneIn(30)) return {OneOf({1, 3, 7}), OneOf({1031, 2100, 4099})};
  for (;;) {
    Shape shape(OneOf({0, 1, 1, 2, 2, 2, 3, 3, 4, 4}));
    for (Dim& dim : shape) dim = AnySize();
    if (ElementCount(shape).Bounds().max <= kMaxCount / 8) return shape;
  }
}

Argument RandomProgram::AnySlice() {
  const auto bound = [&] { return OneIn(2) ? Argument() : Int(Below(9) - 4); };
  return {Argument::Slice{{bound(), bound(), Int(OneOf({1, 1, 1, 2, 3, -1, -2}))}}};
}

Argument::List RandomProgram::AnySubscript(const Tensor& x) {
  List items;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (OneIn(12)) items.emplace_back();
    if (OneIn(6)) {
      items.push_back(Int(OneOf({0, -1, 1})));
    } else {
      items.push_back(OneIn(2) ? AnySlice() : Argument{Argument::Slice{List(3)}});
    }
  }
  return items;
}

Tensor RandomProgram::Pick(bool must_be_exact) {
  for (;;) {
    const int64_t count = std::ssize(pool_);
    const Tensor& x = pool_[count - 1 - Below(OneIn(3) ? count : std::min<int64_t>(count, 2))];
    if (!must_be_exact || BoundOf(x) >= 0) return x;
  }
}

// Along a symbolic axis it is a broadcast.
Tensor RandomProgram::Weight(DType dtype, const Shape& shape) {
  Shape fixed = shape;
  for (Dim& dim : fixed) dim = dim.is_constant() ? dim : 1;
  const Tensor weight(
      Value({dtype, fixed}, RandomElements(random_, dtype, ElementCount(fixed).constant())),
      Device::kCpu);
  BoundOf(weight) = kFreshBound;
  return fixed == shape ? weight : Try("broadcast_to", {{weight}, Dims(shape)}).value_or(weight);
}

Tensor RandomProgram::Partner(const Tensor& x) {
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Tensor other = Pick();
    if (Try("equal", {{x}, {other}})) return other;
  }
  Shape shape(x.shape().begin() + Below(x.rank() + 1), x.shape().end());
  for (Dim& dim : shape) dim = OneIn(4) ? 1 : dim;
  return Weight(x.dtype(), shape);
}

// Now and then one is out of range.
RandomProgram::Made RandomProgram::Indices(const Shape& shape, const Dim& size) {
  const Made spread = Try("multiply", {{Weight(kInt64, shape)}, Int(5)});
  return spread && !OneIn(30) ? Try("remainder", {{*spread}, {size}}) : spread;
}

RandomProgram::Made RandomProgram::AsFloat(const Tensor& x) {
  return x.dtype() == kFloat32 || x.dtype() == kFloat64 ? x : Try("astype", {{x}, Of(kFloat32)});
}

RandomProgram::Made RandomProgram::Try(const char* op, const List& arguments) {
  const absl::StatusOr<std::vector<Tensor>> results = ApplyOp(*tracer_, FindOp(op), arguments);
  if (!results.ok() || results->empty()) return std::nullopt;
  const Tensor& result = results->back();
  const int64_t limit = flavor_ == Flavor::kLayers ? 2 * kMaxCount : kMaxCount;
  return ElementCount(result.shape()).Bounds().max <= limit ? Made(result) : std::nullopt;
}

void RandomProgram::Keep(const Made& made, double bound) {
  if (!made) return;
  if (made->dtype() == kBool) bound = std::min(bound, 1.0);
  if (made->dtype() == kUInt8 && bound >= 0 && !bounds_.contains(made->cell()->id()))
    bound = kLarge;
  if (bound > kMaxBound) {
    const Made small =
        OneIn(2) ? Try("remainder", {{*made}, Int(5)}) : Try("clip", {{*made}, Int(0), Int(4)});
    if (!small) return;
    BoundOf(pool_.emplace_back(*small)) = 4;
    return;
  }
  bounds_.try_emplace(made->cell()->id(), bound);
  pool_.push_back(*made);
}

void RandomProgram::AddMap() {
  const Tensor x = Pick();
  const Tensor y = Partner(x);
  const double a = BoundOf(x);
  const double b = BoundOf(y);
  switch (Below(8)) {
    case 0:
      return Keep(Try(OneOf({"add", "subtract"}), {{x}, {y}}), a + b);
    case 1:
      return Keep(Try("multiply", {{x}, {y}}), a * b);
    case 2:
      return Keep(Try(OneOf({"maximum", "minimum", "less", "equal"}), {{x}, {y}}), std::max(a, b));
    case 3:
      return Keep(Try("add", {{x}, {OneIn(4) ? AnySize() : Dim(1)}}), kLarge);
    case 4:
      return Keep(Try("astype", {{x}, Of(AnyDType())}), a);
    case 5:
      return Keep(Try(OneOf({"negative", "abs", "relu", "clone", "tril", "triu"}), {{x}}), a);
    case 6:
      Try("realize", {{x}});
      return;
    default:
      if (const Made mask = Try("less", {{Partner(x)}, Int(1)})) {
        Keep(Try("where", {{*mask}, {x}, {y}}), std::max(a, b));
      }
  }
}

void RandomProgram::AddView() {
  const Tensor x = Pick(/*must_be_exact=*/false);
  Shape axes(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    axes[axis] = axis;
    std::swap(axes[axis], axes[Below(axis + 1)]);
  }
  Shape wider = x.shape();
  wider.insert(wider.begin(), AnySize());
  switch (Below(6)) {
    case 0:
    case 1:
      return Keep(Try("permute_dims", {{x}, Dims(axes)}), BoundOf(x));
    case 2:
      return Keep(Try("flip", {{x}, AnyAxis(x)}), BoundOf(x));
    case 3:
      return Keep(Try("broadcast_to", {{x}, Dims(wider)}), BoundOf(x));
    default:
      return Keep(Try("getitem", {{x}, {AnySubscript(x)}}), BoundOf(x));
  }
}

// Deals the factors of the sizes out to new axes.
void RandomProgram::AddReshape() {
  const Tensor x = Pick(/*must_be_exact=*/false);
  const bool keeps_order = !OneIn(3);
  Shape shape(1 + Below(4), 1);
  int64_t axis = 0;
  for (const Dim& size : x.shape()) {
    const Dim factor =
        size.is_constant() ? std::gcd(size.constant(), OneOf<int64_t>({2, 3, 4, 16})) : 1;
    for (const Dim& part : {FloorDiv(size, factor), factor}) {
      shape[axis] = shape[axis] * part;
      axis =
          keeps_order ? std::min(axis + Below(2), std::ssize(shape) - 1) : Below(std::ssize(shape));
    }
  }
  Keep(Try("reshape", {{x}, Dims(shape)}), BoundOf(x));
}

void RandomProgram::AddWrite() {
  const Tensor x = Pick();
  List subscript = OneIn(3) ? List() : AnySubscript(x);
  if (x.rank() > 0 && OneIn(4)) {
    if (const Made rows = Indices({1 + Below(20)}, x.dim(0))) subscript = {{*rows}};
  }
  const Made target = Try("getitem", {{x}, {subscript}});
  if (!target) return;
  BoundOf(*target) = BoundOf(x);
  Made source = Partner(*target);
  if (OneIn(2)) source = Try(OneOf({"maximum", "minimum"}), {{*target}, {*source}});
  if (source && OneIn(6)) source = Try("flip", {{*target}});
  // Negative numbers would wrap to large ones.
  if (source && x.dtype() == kUInt8) source = Try("abs", {{*source}});
  if (source && source->dtype() != x.dtype()) source = Try("astype", {{*source}, Of(x.dtype())});
  if (!source) return;
  Try("setitem", {{x}, {subscript}, {*source}});
  BoundOf(x) = kMaxBound;
}

void RandomProgram::AddJoin() {
  const Tensor x = Pick();
  if (OneIn(3)) {
    Shape widths(2 * static_cast<size_t>(x.rank()));
    for (Dim& width : widths) width = OneIn(2) ? 0 : Below(4);
    return Keep(Try("pad", {{x}, Dims(widths), Int(1)}), kMaxBound);
  }
  if (OneIn(5)) return Keep(Try("roll", {{x}, Dims({Below(7) - 3}), AnyAxis(x)}), BoundOf(x));
  List pieces = {{x}};
  for (int i = OneOf({1, 1, 2, 5}); i > 0; --i) {
    const Tensor other = Pick();
    pieces.push_back({other.shape() == x.shape() ? other : Weight(x.dtype(), x.shape())});
  }
  Keep(Try(OneOf({"concat", "stack"}), {{pieces}, AnyAxis(x)}), kMaxBound);
}

void RandomProgram::AddReduction() {
  const Tensor x = Pick();
  Shape axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (OneIn(axis + 1 == x.rank() ? 1 + Below(2) : 3)) axes.emplace_back(axis);
  }
  // A half that overflowed would turn into NaN.
  const Argument dtype = IsHalf(x.dtype()) || x.dtype() == kUInt8 ? Of(kFloat32) : Argument();
  const Argument keep_axes = {OneIn(2)};
  switch (Below(7)) {
    case 0:
    case 1:
      return Keep(Try("sum", {{x}, Dims(axes), dtype, keep_axes}), kLarge);
    case 2:
      return Keep(Try(OneOf({"max", "min", "any", "all"}), {{x}, Dims(axes), keep_axes}),
                  BoundOf(x));
    case 3:
      return Keep(Try(OneOf({"argmax", "argsort"}), {{x}, AnyAxis(x)}), kLarge);
    case 4:
      return Keep(Try("cumulative_sum", {{x}, AnyAxis(x), dtype}), kLarge);
    case 5:
      return Keep(Try("top_k", {{x}, Int(Below(4)), AnyAxis(x)}), kLarge);
    default:
      if (const Made top = Try("max", {{x}, Dims(axes), {true}})) {
        Keep(Try("subtract", {{x}, {*top}}), 2 * BoundOf(x));
      }
  }
}

void RandomProgram::AddLookup() {
  const Tensor x = Pick();
  if (x.rank() == 0) return;
  const bool bags = x.rank() == 2 && OneIn(2) && !IsHalf(x.dtype());
  const int64_t axis = bags ? 0 : Below(x.rank());
  const Made indices = Indices(bags ? Shape{9} : Shape(Below(3), 1 + Below(18)), x.shape()[axis]);
  if (!indices) return;
  if (!bags) return Keep(Try("take", {{x}, {*indices}, Int(axis)}), BoundOf(x));
  const Made cuts = Indices({1 + Below(6)}, 10);
  const Made offsets = cuts ? Try("sort", {{*cuts}}) : cuts;
  if (offsets)
    Keep(Try("embedding_bag", {{x}, {*indices}, {*offsets}, Int(OneOf({0, 2}))}), kLarge);
}

void RandomProgram::AddProduct() {
  const Tensor picked = Pick();
  const Made x = IsSigned(picked.dtype()) ? picked : AsFloat(picked);
  if (!x || x->rank() == 0) return;
  Shape shape = {x->dim(-1), AnySize()};
  if (x->rank() > 2 && OneIn(2)) shape.insert(shape.begin(), x->dim(-3));
  const Made right = OneIn(3) ? Try("matrix_transpose", {{*x}}) : Weight(x->dtype(), shape);
  if (right) Keep(Try("matmul", {{*x}, {*right}}), kLarge);
}

void RandomProgram::AddWindows() {
  Made x = AsFloat(Pick());
  while (x && x->rank() < 4) x = Try("expand_dims", {{*x}, Int(Below(2) * std::min(x->rank(), 1))});
  if (!x || x->rank() != 4) return;
  Shape window = {1 + Below(3), 1 + Below(3)};
  const Argument stride = Dims({1 + Below(2), 1 + Below(2)});
  const Argument padding = Int(Below(2));
  if (OneIn(3) || !x->dim(1).is_constant()) {
    return Keep(Try("max_pool2d", {{*x}, Dims(window), stride, padding}), kLarge);
  }
  const int64_t channels = x->dim(1).constant();
  const int64_t groups =
      OneIn(2) ? 1 : std::max<int64_t>(OneIn(2) ? channels : std::gcd(channels, 2), 1);
  const int64_t outputs = groups * OneOf({1, 2, 5, 19});
  // Winograd's form is not exact. The layers have it.
  if (channels >= 16 && window[0] == 3) window[1] = 1 + Below(2);
  const Tensor weight = Weight(x->dtype(), {outputs, channels / groups, window[0], window[1]});
  Keep(Try("conv2d", {{*x},
                      {weight},
                      {Weight(x->dtype(), {outputs})},
                      stride,
                      padding,
                      Int(1 + Below(2)),
                      Int(groups)}),
       kLarge);
}

void RandomProgram::AddInexact() {
  const Made x = AsFloat(Pick());
  if (!x) return;
  switch (Below(5)) {
    case 0:
      return Keep(Try(OneOf({"softmax", "log_softmax", "mean"}), {{*x}, AnyAxis(*x)}), kInexact);
    case 1:
      return Keep(Try("layer_norm", {{*x}, {}, {}, {1.0}}), kInexact);
    case 2:
      return Keep(Try(OneOf({"gelu", "tanh", "sigmoid", "sin"}), {{*x}}), kInexact);
    default: {
      if (x->rank() < 2) return;
      const Tensor keys = OneIn(2) ? *x : Weight(x->dtype(), {AnySize(), x->dim(-1)});
      const Tensor values = OneIn(2) ? keys : Weight(x->dtype(), {keys.dim(-2), AnySize()});
      const Argument mask =
          OneIn(2) ? Argument()
                   : Argument{Weight(kBool, {OneIn(2) ? x->dim(-2) : 1, keys.dim(-2)})};
      // A power of two keeps the scores exact.
      Keep(Try("attention", {{*x}, {keys}, {values}, mask, {OneIn(3)}, {0.125}}), kInexact);
    }
  }
}

}  // namespace rondel::property
