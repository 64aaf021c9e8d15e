// Structs as bytes, in a form that outlives releases.
//
// A struct joins in through `FieldsOf(record)`, a function in its namespace that ties its fields.
// Their count is written first, and a reader leaves at their defaults those that older bytes lack.
// So a tie may only grow at its end, by fields whose defaults mean what their absence did; and so
// may an enum.
#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "runtime/device.h"
#include "runtime/shape.h"
#include "runtime/wire.h"

namespace rondel {

template <typename T, typename Record>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Record>;

auto FieldsOf(MaybeConst<TensorType> auto& type) {
  auto& [dtype, shape] = type;
  return std::tie(dtype, shape);
}

class RecordWriter {
 public:
  void Write(const std::string& text) { wire_.WriteString(text); }
  void Write(const Dim& dim) { wire_.WriteDim(dim); }

  // Each shared record has a number, which its first use follows with the contents. Null is -1.
  template <typename T>
  void Write(const std::shared_ptr<const T>& shared) {
    if (shared == nullptr) return Write(-1);
    const auto [entry, is_new] = numbers_.try_emplace(shared.get(), std::ssize(numbers_));
    Write(entry->second);
    if (is_new) Write(*shared);
  }

  template <typename T>
  void Write(const std::optional<T>& item) {
    Write(item.has_value());
    if (item) Write(*item);
  }

  template <typename T>
  void Write(const std::vector<T>& items) {
    Write(std::ssize(items));
    for (const T& item : items) Write(item);
  }

  template <typename T>
  void Write(const T& value) {
    if constexpr (std::is_class_v<T>) {
      Write(std::tuple_size_v<decltype(FieldsOf(value))>);
      std::apply([this](const auto&... fields) { (Write(fields), ...); }, FieldsOf(value));
    } else {
      static_assert(!std::is_floating_point_v<T>);
      wire_.WriteInteger(static_cast<int64_t>(value));
    }
  }

  std::string Finish() && { return std::move(wire_).Finish(); }

 private:
  WireWriter wire_;
  absl::flat_hash_map<const void*, int64_t> numbers_;
};

class RecordReader {
 public:
  // With `gpu`, that device is read in place of every GPU.
  explicit RecordReader(absl::string_view bytes, std::optional<Device> gpu = std::nullopt)
      : wire_(bytes), gpu_(gpu) {}

  void Read(std::string& text) { text = wire_.ReadString(); }
  void Read(Dim& dim) { dim = wire_.ReadDim(); }

  void Read(DType& dtype) {
    const int64_t number = wire_.ReadInteger();
    if (number < 0 || number >= kDTypeCount) return wire_.Fail();
    dtype = static_cast<DType>(number);
  }

  void Read(Device& device) {
    const int64_t number = wire_.ReadInteger();
    if (number < 0 || number >= kDeviceCount) return wire_.Fail();
    device = static_cast<Device>(number);
    if (IsGpu(device)) device = gpu_.value_or(device);
  }

  template <typename T>
  void Read(std::shared_ptr<const T>& shared) {
    const int64_t number = wire_.ReadInteger();
    if (number == -1) return;
    if (number < 0 || number > std::ssize(shared_)) return wire_.Fail();
    if (number == std::ssize(shared_)) {
      shared_.emplace_back();
      auto record = std::make_shared<T>();
      Read(*record);
      shared_[number] = {&typeid(T), std::move(record)};
    }
    const auto& [type, record] = shared_[number];
    if (record == nullptr || *type != typeid(T)) return wire_.Fail();
    shared = std::static_pointer_cast<const T>(record);
  }

  template <typename T>
  void Read(std::optional<T>& item) {
    if (wire_.ReadInteger() != 0) Read(item.emplace());
  }

  template <typename T>
  void Read(std::vector<T>& items) {
    for (int64_t left = wire_.ReadLength(); left > 0 && wire_.ok(); --left) {
      T item = {};
      Read(item);
      items.push_back(std::move(item));
    }
  }

  template <typename T>
  void Read(T& value) {
    if constexpr (std::is_class_v<T>) {
      int64_t left = wire_.ReadLength();
      const auto read_if_there = [&](auto& field) {
        if (left-- > 0) Read(field);
      };
      std::apply([&](auto&... fields) { (read_if_there(fields), ...); }, FieldsOf(value));
      // What a later release means by its fields cannot be known here.
      if (left > 0) wire_.Fail();
    } else {
      value = static_cast<T>(wire_.ReadInteger());
    }
  }

  // Whether the bytes were well formed, and all are used.
  bool finished() const { return wire_.ok() && wire_.at_end(); }

 private:
  WireReader wire_;
  const std::optional<Device> gpu_;
  std::vector<std::pair<const std::type_info*, std::shared_ptr<const void>>> shared_;
};

}  // namespace rondel
