#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "jit/graph/node.h"
#include "runtime/device.h"

namespace rondel {

// Guards the values of cells, the marks on nodes, and the moment when a node becomes a buffer. It
// is never held while compiling or running.
class TraceLock {
 public:
  TraceLock();

  // Lets go of the lock until some node stops being in flight, or `stop`, as in Call, fails.
  absl::Status AwaitLanding(const std::function<absl::Status()>* stop);
  static void AnnounceLanding();

 private:
  std::unique_lock<std::mutex> lock_;
};

// The one mutable thing in a trace: it holds a value, until a write gives it another.
class Cell {
 public:
  Cell(Value value, Device device);
  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) = delete;

  // Ids grow in order of creation, from 1.
  static uint64_t LastId();
  uint64_t id() const { return id_; }
  const TensorType& type() const { return type_; }
  Device device() const { return device_; }
  bool is_read_only() const { return is_read_only_.load(std::memory_order_relaxed); }
  void MakeReadOnly() { is_read_only_.store(true, std::memory_order_relaxed); }

  // What programs call it, or empty. Set it before any other thread can see the cell.
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  const Value& value(const TraceLock& /*lock*/) const { return value_; }
  Value CurrentValue() const { return value(TraceLock()); }
  int64_t exchange_count(const TraceLock& /*lock*/) const { return exchange_count_; }
  // Returns the value that it held.
  Value Exchange(Value value, const TraceLock& lock);

  // Each exchange adds one to these.
  std::vector<std::atomic<uint64_t>*>& watchers(const TraceLock& /*lock*/) { return watchers_; }

  // Gives a finished value another type with the same elements. Returns the serial of the cell's
  // value.
  uint64_t Retype(const TensorType& type);
  // Changes whenever any cell does, so that a reader of many can tell cheaply that none has.
  static uint64_t Epoch();

  // Counts the handles that users keep. A read stores the kept values that it computes on its way.
  void AddKeepers(int change);

 private:
  const uint64_t id_;
  const TensorType type_;
  const Device device_;
  std::atomic<bool> is_read_only_ = false;
  Value value_;
  int64_t exchange_count_ = 0;
  int keepers_ = 0;
  std::string name_;
  std::vector<std::atomic<uint64_t>*> watchers_;
};

}  // namespace rondel
