#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "jit/trace/tensor.h"

namespace rondel::onnx {

// What a name in a graph stands for. An optional is its element, or nothing.
struct Item {
  enum class Kind {
    kNothing,
    kTensor,
    kSequence,
    // A sequence whose length is symbolic, as one tensor that has an element in each row.
    kStack,
    // The end of a sequence that a loop carries: the `elements` that this trip has appended.
    kTail,
  };

  Item() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Item(Tensor given) : kind(Kind::kTensor), tensor(std::move(given)) {}
  Item(const Value& value) : Item(value ? Item(Tensor(value, Device::kCpu)) : Item()) {}
  // NOLINTEND(google-explicit-constructor)

  static Item Sequence(std::vector<Tensor> elements, Kind kind = Kind::kSequence) {
    Item item;
    item.kind = kind;
    item.elements = std::make_shared<const std::vector<Tensor>>(std::move(elements));
    return item;
  }
  static Item Stack(const Value& rows) {
    Item item = rows;
    item.kind = Kind::kStack;
    return item;
  }

  bool is_tensor() const { return kind == Kind::kTensor; }

  Kind kind = Kind::kNothing;
  // A tensor rather than a value, so that a region knows it for one from outside.
  Tensor tensor;
  std::shared_ptr<const std::vector<Tensor>> elements;
  // As ElementType's.
  int packed_bits = 0;
  // The sequence that a tail is the end of.
  const Item* origin = nullptr;
};

struct Items : std::vector<Item> {
  using std::vector<Item>::vector;
  // NOLINTBEGIN(google-explicit-constructor)
  Items(Item item) { push_back(std::move(item)); }
  Items(const Value& value) { emplace_back(value); }
  // NOLINTEND(google-explicit-constructor)
};

}  // namespace rondel::onnx
