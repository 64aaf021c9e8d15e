// Convolution and pooling, which slide a window over the last two axes.

#include <algorithm>
#include <array>
#include <utility>

#include "jit/ops/formulas.h"
#include "jit/ops/ops.h"
#include "jit/ops/promotion.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::ops {
namespace {

// Of a window, a stride, a dilation or a padding. Low enough that no product of two overflows.
constexpr int64_t kMaxExtent = INT32_MAX;

// How the window moves along one axis.
struct Slide {
  Dim Span() const { return (size - 1) * dilation + 1; }

  Dim size;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;
  // How far the last window reaches past the padding, when the count of windows rounds up.
  Dim overhang = 0;
};
using Slides = std::array<Slide, 2>;

// Repeats each number to make `count` of them.
absl::StatusOr<Ints> Expand(const char* name, const Ints& given, size_t count, int64_t least) {
  if (given.empty() || count % given.size() != 0) {
    return ValueError(name, " must have ", count == 2 ? "1 or 2" : "1, 2 or 4", " numbers, not ",
                      given.size());
  }
  Ints expanded;
  for (const int64_t number : given) {
    if (number < least || number > kMaxExtent) {
      return ValueError(name, " must be from ", least, " to ", kMaxExtent, ", not ", number);
    }
    expanded.insert(expanded.end(), count / given.size(), number);
  }
  return expanded;
}

absl::StatusOr<Slides> PlanSlides(Context& c, const Tensor& x, const Shape& window,
                                  const Ints& stride, const Ints& padding, const Ints& dilation,
                                  bool round_up) {
  RD_ASSIGN_OR_RETURN(const Ints strides, Expand("stride", stride, 2, 1));
  RD_ASSIGN_OR_RETURN(const Ints dilations, Expand("dilation", dilation, 2, 1));
  RD_ASSIGN_OR_RETURN(const Ints pads, Expand("padding", padding, 4, 0));
  Slides slides;
  for (int i = 0; i < 2; ++i) {
    Slide& slide = slides[i];
    slide = {window[i], strides[i], dilations[i], pads[2 * i], pads[2 * i + 1]};
    const Dim start_limit = x.dim(i - 2) + slide.before;
    const Dim padded = start_limit + slide.after;
    RD_RETURN_IF_ERROR(
        c.RequireLessEqual(1, slide.size, [] { return ValueError("the window is empty"); }));
    RD_RETURN_IF_ERROR(
        c.RequireLessEqual(slide.Span(), padded + (round_up ? slide.stride - 1 : 0), [&] {
          return ValueError("the window spans ", slide.Span().ToString(), ", but the padded ",
                            i == 0 ? "height" : "width", " is ", padded.ToString());
        }));
    if (round_up) {
      // No window starts in the padding at the end.
      const Dim steps = Min(CeilDiv(padded - slide.Span(), slide.stride),
                            FloorDiv(start_limit - 1, slide.stride));
      slide.overhang = Max(steps * slide.stride + slide.Span() - padded, 0);
    }
  }
  return slides;
}

absl::StatusOr<Slides> PlanPool(Context& c, const Tensor& x, const Ints& kernel_size,
                                const std::optional<Ints>& stride, const Ints& padding,
                                const Ints& dilation, bool ceil_mode) {
  RD_RETURN_IF_ERROR(CheckMinRank("x", x, 2));
  RD_RETURN_IF_ERROR(c.RequireLessEqual(1, Min(x.dim(-2), x.dim(-1)), [] {
    return ValueError("the height and the width must not be 0");
  }));
  RD_ASSIGN_OR_RETURN(const Ints window, Expand("kernel_size", kernel_size, 2, 1));
  RD_ASSIGN_OR_RETURN(Slides slides,
                      PlanSlides(c, x, {window[0], window[1]}, stride.value_or(window), padding,
                                 dilation, ceil_mode));
  for (const Slide& slide : slides) {
    if (std::max(slide.before, slide.after) >= slide.Span().constant()) {
      return ValueError("the padding must be narrower than the window");
    }
  }
  return slides;
}

Value Padded(const Value& x, const Value& fill, const Slides& slides) {
  Shape before(x.rank() - 2, 0);
  Shape after = before;
  for (const Slide& slide : slides) {
    before.emplace_back(slide.before);
    after.push_back(slide.after + slide.overhang);
  }
  return build::Pad(x, fill, before, after);
}

Value Pool(ScalarOp op, const Value& x, const Slides& slides) {
  const int rank = x.rank();
  Value windows = Padded(x, build::ConstantBits(x.dtype(), IdentityOf(op, x.dtype())), slides);
  for (int i = 0; i < 2; ++i) {
    windows =
        build::Window(windows, rank - 2 + i, slides[i].size, slides[i].stride, slides[i].dilation);
  }
  return build::Reduce(op, windows, {rank, rank + 1});
}

// How many elements of each window count toward its mean.
Value WindowSizes(const Value& x, Slides slides, bool count_padding) {
  Shape counted = {x.dim(-2), x.dim(-1)};
  bool all_whole = true;
  for (int i = 0; i < 2; ++i) {
    Slide& slide = slides[i];
    if (count_padding)
      counted[i] = counted[i] + std::exchange(slide.before, 0) + std::exchange(slide.after, 0);
    all_whole = all_whole && slide.before == 0 && slide.after == 0 && slide.overhang == 0;
  }
  if (all_whole) return FromDim(slides[0].size * slides[1].size, x.dtype());
  return Pool(ScalarOp::kAdd, build::Number(x.dtype(), 1, counted), slides);
}

}  // namespace

Result Conv2d(Context& c, const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
              const Ints& stride, const Ints& padding, const Ints& dilation, int64_t groups) {
  RD_RETURN_IF_ERROR(CheckRank("x", x, 4));
  RD_RETURN_IF_ERROR(CheckRank("weight", weight, 4));
  if (bias) RD_RETURN_IF_ERROR(RequireShape(c, "bias", bias->shape(), {weight.dim(0)}));
  RD_ASSIGN_OR_RETURN(const DType dtype, CommonType(x, {weight, bias}));
  RD_RETURN_IF_ERROR(CheckFloat(dtype));
  RD_RETURN_IF_ERROR(Expand("groups", {groups}, 1, 1).status());
  RD_RETURN_IF_ERROR(c.RequireEqual(x.dim(1), weight.dim(1) * groups, [&] {
    return ValueError("x has ", x.dim(1).ToString(), " channels, but with groups=", groups,
                      " the weight takes ", (weight.dim(1) * groups).ToString());
  }));
  RD_RETURN_IF_ERROR(c.RequireEqual(Mod(weight.dim(0), groups), 0, [&] {
    return ValueError(weight.dim(0).ToString(), " output channels do not divide into ", groups,
                      " groups");
  }));
  RD_ASSIGN_OR_RETURN(const Slides slides, PlanSlides(c, x, SizesOf(weight.shape(), 2, 4), stride,
                                                      padding, dilation, /*round_up=*/false));
  const auto wide = [&](const Tensor& tensor) { return build::Widen(c.Read(tensor, dtype)); };
  const Value images = wide(x);
  const auto& [rows, columns] = slides;
  const Value sums =
      build::Conv2d(Padded(images, build::Number(images.dtype(), 0), slides), wide(weight),
                    {rows.stride, columns.stride, rows.dilation, columns.dilation, groups});
  return build::Cast(bias ? sums + WithTrailingAxes(wide(*bias), 2) : sums, dtype);
}

Result MaxPool2d(Context& c, const Tensor& x, const Ints& kernel_size,
                 const std::optional<Ints>& stride, const Ints& padding, const Ints& dilation,
                 bool ceil_mode) {
  RD_ASSIGN_OR_RETURN(const Slides slides,
                      PlanPool(c, x, kernel_size, stride, padding, dilation, ceil_mode));
  return Pool(ScalarOp::kMax, c.Read(x), slides);
}

Result AvgPool2d(Context& c, const Tensor& x, const Ints& kernel_size,
                 const std::optional<Ints>& stride, const Ints& padding, bool ceil_mode,
                 bool count_include_pad) {
  RD_ASSIGN_OR_RETURN(const Slides slides,
                      PlanPool(c, x, kernel_size, stride, padding, /*dilation=*/{1}, ceil_mode));
  const Value value = ReadWide(c, x);
  const Value means =
      Pool(ScalarOp::kAdd, value, slides) / WindowSizes(value, slides, count_include_pad);
  return build::Cast(means, FloatFor(x.dtype()));
}

}  // namespace rondel::ops
