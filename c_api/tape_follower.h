#pragma once

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c_api/tape.h"

namespace rondel::c_api {

class Scope;

// A jitted call that has repeated a tape so far. Its ops have handles, but no tensors until the
// call ends or does anything else, when they are recorded after all. It reuses its memory between
// calls.
class TapeFollower {
 public:
  TapeFollower() = default;
  TapeFollower(const TapeFollower&) = delete;
  TapeFollower& operator=(const TapeFollower&) = delete;
  ~TapeFollower() { Drop(); }

  bool is_active() const { return tape_ != nullptr; }

  void Begin(rd_scope scope, std::shared_ptr<JitFunction> function,
             std::shared_ptr<const Tape> tape, absl::Span<const rd_tensor> handles,
             absl::Span<const Tensor> arguments);

  // These return false if the call has left the tape, and must be caught up.
  bool Follow(Scope& scope, int64_t op, absl::Span<const rd_value> words);
  absl::StatusOr<bool> End(Scope& scope, absl::Span<const rd_tensor> results);

  // Null unless the handle is one of the call's.
  const Tensor::Layout* LayoutOf(rd_tensor handle) const;

  // Begins the capture and records the ops so far, as they would have been at the time.
  absl::Status CatchUp(Scope& scope);

 private:
  struct Outsider {
    size_t number;
    // What the ops so far have read.
    Value value;
  };

  bool Matches(rd_tensor handle, size_t number);
  void Admit(rd_tensor handle, Tensor tensor);
  bool NothingHasChanged();
  void Drop();

  rd_scope scope_ = 0;
  std::shared_ptr<JitFunction> function_;
  std::shared_ptr<const Tape> tape_;
  size_t next_op_ = 0;
  uint64_t epoch_ = 0;
  // By number.
  std::vector<rd_tensor> handles_;
  std::vector<rd_tensor> deferred_;
  // These two are in step.
  std::vector<Tensor> outside_;
  std::vector<Outsider> outsiders_;
  std::vector<Tensor> results_;
};

}  // namespace rondel::c_api
