// Where a library cannot see into a function, the body runs on every call. A tape of its ops makes
// that cheap: as long as a call repeats the tape, its ops are only compared, and not recorded.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "c_api/rondel.h"
#include "jit/trace/jit.h"
#include "jit/trace/replay.h"

namespace rondel::c_api {

// Tensors are numbered as they first appear, starting with the arguments.
struct Tape {
  struct Op {
    int64_t op;
    // Where its words and its results end. They start where those of the op before end.
    size_t words_end;
    size_t tensors_end;
    size_t result_count;
  };

  size_t argument_count = 0;
  std::vector<Op> ops;
  // These hold a tensor's number in place of its handle.
  std::vector<rd_value> words;
  std::vector<Tensor::Layout> layouts;
  std::vector<int64_t> results;
  // It reaches the tensors from outside, in their order.
  std::shared_ptr<const Replay> replay;
};

// What an rd_jit stands for. Thread-safe.
class JitFunction {
 public:
  explicit JitFunction(Jit::Options options) : jit(std::make_shared<Jit>(options)) {}

  // The latest tape of a call with such arguments, or null.
  std::shared_ptr<const Tape> FindTape(absl::Span<const Tensor> arguments);
  void AddTape(std::shared_ptr<const Tape> tape);

  const std::shared_ptr<Jit> jit;

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Tape>> latest_last_;
};

// Writes the tape of a call that is being recorded.
class TapeWriter {
 public:
  TapeWriter(std::shared_ptr<JitFunction> function, absl::Span<const rd_tensor> handles,
             absl::Span<const Tensor> arguments);

  // `operands` are the tensors that the words name, in order.
  void AddOp(int64_t op, absl::Span<const rd_value> words, absl::Span<const Tensor> operands);
  void AddResult(rd_tensor handle, const Tensor& tensor);

  // Numbers the call's results, and returns every tensor from outside.
  absl::Span<const Tensor> Close(absl::Span<const rd_tensor> handles,
                                 absl::Span<const Tensor> results);
  void Publish(std::shared_ptr<const Replay> replay);

 private:
  int64_t NumberOf(rd_tensor handle, const Tensor& tensor);
  int64_t Add(rd_tensor handle, const Tensor& tensor);

  const std::shared_ptr<JitFunction> function_;
  const std::shared_ptr<Tape> tape_ = std::make_shared<Tape>();
  absl::flat_hash_map<rd_tensor, int64_t> numbers_;
  std::vector<Tensor> outside_;
};

}  // namespace rondel::c_api
