#include "jit/onnx/numeric/slides.h"

#include "absl/algorithm/container.h"
#include "jit/onnx/numeric/checks.h"
#include "jit/onnx/numeric/formulas.h"
#include "jit/ops/shapes.h"
#include "runtime/errors.h"

namespace rondel::onnx {
namespace {

// Padding that would be negative may as well be none. A symbolic one is left to crop, since the
// count of windows then keeps its simple form, however many layers there are.
Dim WithoutCrop(const Dim& padding) { return padding.is_constant() ? Max(padding, 0) : padding; }

void PadToSame(Slide& slide, const Dim& extent, AutoPad mode) {
  const Dim total = (CeilDiv(extent, slide.stride) - 1) * slide.stride + slide.Span() - extent;
  slide.before = FloorDiv(Max(total, 0) + (mode == AutoPad::kSameLower ? 1 : 0), 2);
  slide.after = WithoutCrop(total - slide.before);
}

// No window starts in the padding at the end.
void RoundUp(Slide& slide, const Dim& extent) {
  const Dim room = slide.before + extent + Min(slide.after - slide.Span() + slide.stride, 0) - 1;
  const Dim reach = FloorDiv(room, slide.stride) * slide.stride + slide.Span();
  slide.overhang = WithoutCrop(reach - (slide.before + extent + slide.after));
}

}  // namespace

absl::StatusOr<Ints> ExtentsAttribute(NodeContext& n, const char* name, size_t count,
                                      int64_t least) {
  Ints numbers = n.IntList(name).value_or(Ints());
  if (numbers.empty()) return Ints(count, least);
  if (numbers.size() != count) {
    return ValueError(name, " must have ", count, " numbers, not ", numbers.size());
  }
  for (const int64_t number : numbers) RD_RETURN_IF_ERROR(ExpectExtent(name, number, least));
  return numbers;
}

absl::StatusOr<Shape> ReadPoolWindow(NodeContext& n, const Value& x) {
  RD_RETURN_IF_ERROR(ExpectMinRank("X", x, 3));
  RD_ASSIGN_OR_RETURN(const Ints given, n.RequiredIntList("kernel_shape"));
  if (given.empty()) return ValueError("kernel_shape is empty");
  RD_ASSIGN_OR_RETURN(const Ints sizes, ExtentsAttribute(n, "kernel_shape", x.rank() - 2, 1));
  return Shape(sizes.begin(), sizes.end());
}

absl::StatusOr<Slides> ReadSlides(NodeContext& n, const Shape& window) {
  const size_t count = window.size();
  RD_ASSIGN_OR_RETURN(const Ints strides, ExtentsAttribute(n, "strides", count, 1));
  RD_ASSIGN_OR_RETURN(const Ints dilations, ExtentsAttribute(n, "dilations", count, 1));
  RD_ASSIGN_OR_RETURN(const Ints pads, ExtentsAttribute(n, "pads", 2 * count, 0));
  Slides slides;
  for (size_t i = 0; i < count; ++i) {
    RD_RETURN_IF_ERROR(n.context().RequireLessEqual(
        1, window[i], [] { return ValueError("the window is empty"); }));
    slides.push_back({window[i], strides[i], dilations[i], pads[i], pads[count + i]});
  }
  return slides;
}

absl::StatusOr<AutoPad> ReadAutoPad(NodeContext& n, const Slides& slides) {
  RD_ASSIGN_OR_RETURN(
      const AutoPad mode,
      Choice<AutoPad>(n, "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
  // Some converters write both, and then auto_pad decides.
  if (mode == AutoPad::kValid && absl::c_any_of(slides, [](const Slide& slide) {
        return slide.before != 0 || slide.after != 0;
      })) {
    return ValueError("pads must be 0 when auto_pad is VALID");
  }
  return mode;
}

absl::StatusOr<Slides> PlanSlides(NodeContext& n, const Shape& extents, const Shape& window,
                                  bool rounds_up) {
  RD_ASSIGN_OR_RETURN(Slides slides, ReadSlides(n, window));
  RD_ASSIGN_OR_RETURN(const AutoPad mode, ReadAutoPad(n, slides));
  for (size_t i = 0; i < slides.size(); ++i) {
    Slide& slide = slides[i];
    const Dim& extent = extents[i];
    if (mode == AutoPad::kSameUpper || mode == AutoPad::kSameLower) {
      PadToSame(slide, extent, mode);
    } else if (rounds_up) {
      RoundUp(slide, extent);
    }
    RD_RETURN_IF_ERROR(n.context().RequireLessEqual(1, slide.Count(extent), [&] {
      return ValueError("a window that spans ", slide.Span().ToString(),
                        " does not fit spatial axis ", i, ", of size ", extent.ToString());
    }));
  }
  return slides;
}

Shape SpatialSizes(const Value& x) { return ops::SizesOf(x.shape(), 2, x.rank()); }

Value Padded(const Value& x, const Value& fill, const Slides& slides) {
  Shape before(x.rank() - slides.size(), 0);
  Shape after = before;
  for (const Slide& slide : slides) {
    before.push_back(slide.before);
    after.push_back(slide.after + slide.overhang);
  }
  return build::Pad(x, fill, before, after);
}

Value Windows(const Value& x, const Value& fill, const Slides& slides) {
  Value windows = Padded(x, fill, slides);
  int axis = x.rank() - static_cast<int>(slides.size());
  for (const Slide& slide : slides) {
    windows = build::Window(windows, axis++, slide.size, slide.stride, slide.dilation);
  }
  return windows;
}

Value Pool(ScalarOp op, const Value& x, const Slides& slides) {
  const Value windows =
      Windows(x, build::ConstantBits(x.dtype(), IdentityOf(op, x.dtype())), slides);
  return build::Reduce(op, windows, AxesFrom(x.rank(), windows.rank()));
}

}  // namespace rondel::onnx
