// The part of RandomProgram that makes a few layers of a network.
#include "jit/property/random_program.h"

namespace rondel::property {

TensorType RandomProgram::AnyImageType() {
  const bool is_large = symbols_.empty() && OneIn(4);
  Shape shape = {1 + Below(is_large ? 1 : 2), is_large ? 16 : OneOf({3, 16, 17, 24, 35}),
                 is_large ? 45 + Below(8) : 1 + Below(15),
                 is_large ? 45 + Below(8) : 1 + Below(15)};
  if (!symbols_.empty()) {
    const int axis = OneOf({0, 2});
    if (axis == 0) shape[2] = 1 + Below(5);
    shape[axis] = symbols_.front();
  }
  if (symbols_.size() > 1) shape[3] = symbols_.back();
  return {DType::kFloat32, shape};
}

RandomProgram::Made RandomProgram::Scaled(const Tensor& x, double factor) {
  return Try("multiply", {{x}, {factor}});
}

RandomProgram::Made RandomProgram::Convolved(const Tensor& image) {
  const int64_t channels = image.dim(1).constant();
  const bool is_depthwise = OneIn(4);
  const bool is_small = ElementCount(image.shape()).Bounds().max < 8000;
  const int64_t outputs = is_depthwise ? channels : OneOf({1, 16, 19, is_small ? 70 : 17});
  const int64_t size = is_depthwise ? OneOf({3, 5}) : OneOf({1, 3, 3, 3, 3});
  const Shape shape = {outputs, is_depthwise ? 1 : channels, size, size};
  const Made weight = Scaled(Weight(image.dtype(), shape), 1.0 / 32);
  const Argument padding = OneIn(2) ? Int(size / 2) : Dims({Below(3), 2, Below(3), 2});
  return Try("conv2d", {{image},
                        {weight.value()},
                        {Weight(image.dtype(), {outputs})},
                        Int(OneOf({1, 1, 1, 2})),
                        padding,
                        Int(1),
                        Int(is_depthwise ? channels : 1)});
}

// Each row of pixels is a head, and each pixel a query.
RandomProgram::Made RandomProgram::Attended(const Tensor& image) {
  Made queries = Try("permute_dims", {{image}, Dims({0, 2, 3, 1})});
  if (queries && OneIn(2) && (image.dim(2) * image.dim(3)).Bounds().max < 200) {
    queries = Try("reshape",
                  {{*queries}, Dims({image.dim(0), 1, image.dim(2) * image.dim(3), image.dim(1)})});
  }
  if (!queries) return {};
  const Tensor keys = OneIn(2) ? *queries : Weight(image.dtype(), {AnySize(), image.dim(1)});
  const Tensor values =
      OneIn(2) ? keys : Weight(image.dtype(), {keys.dim(-2), OneOf({1, 8, 40, 64, 80})});
  const Shape scores = {OneIn(2) ? queries->dim(-2) : 1, keys.dim(-2)};
  const Argument mask =
      OneIn(3) ? Argument() : Argument{Weight(OneIn(2) ? DType::kBool : image.dtype(), scores)};
  const Made result =
      Try("attention", {{*queries}, {keys}, {values}, mask, {OneIn(3)}, {1.0 / 64}});
  if (!result) return {};
  return Try("permute_dims", {{*result}, Dims({0, 3, 1, 2})});
}

RandomProgram::Made RandomProgram::AnyLayer(const Tensor& image) {
  switch (Below(10)) {
    case 0:
      return Try(OneOf({"max_pool2d", "avg_pool2d"}), {{image}, Int(3), Int(1 + Below(2)), Int(1)});
    case 1:
      return Try("concat", {{List(OneOf({2, 5}), {image})}, Int(OneOf({1, 3}))});
    case 2:
      return Try("flip", {{image}, Int(Below(4))});
    case 3:
      return Try("add", {{image}, {Try("relu", {{image}}).value_or(image)}});
    case 4:
    case 5:
      return Attended(image);
    default:
      return Convolved(image);
  }
}

std::vector<RandomProgram::Result> RandomProgram::RecordLayers(const Tensor& image) {
  Tensor last = image;
  for (int64_t layers = 1 + Below(3); layers > 0; --layers) last = AnyLayer(last).value_or(last);
  return {{last, /*is_exact=*/false}};
}

}  // namespace rondel::property
