// A sequence of calls of the C API. Each group of functions has a file.
#pragma once

#include <string>
#include <vector>

#include "testsuite/fuzz/arguments.h"
#include "testsuite/fuzz/harness.h"

namespace rondel::fuzz {

class Caller : public Arguments {
 public:
  explicit Caller(std::string_view bytes);
  ~Caller();

  void MakeOneCall();
  // A few, as the body of a capture.
  void MakeCalls();

  rd_scope scope() { return Rarely() ? Handle(Kind::kScope) : trial_.scope(); }
  rd_canceller deadline() const { return trial_.Deadline(); }
  rd_tensor tensor() { return Handle(Kind::kTensor); }
  rd_program program() { return Handle(Kind::kProgram); }
  rd_jit jit() { return Handle(Kind::kJit); }
  rd_error* error() { return Maybe(&error_); }
  int64_t* integer() { return Maybe(&integer_); }
  // Of a file that only this process uses.
  const char* path() { return Maybe(path_.c_str()); }

  // Later calls may use the tensor, unless it is large.
  void Keep(rd_tensor tensor);
  void KeepResults();
  // Arrays like the program's inputs, and room for its outputs.
  List<rd_array> InputsOf(rd_program program);
  List<rd_array> OutputsOf(rd_program program);

  // A kernel's loop cannot be cancelled.
  bool has_begun_kernel = false;

 private:
  std::vector<rd_array> ArraysLike(rd_program program, rd_program_part part);

  const Trial trial_;
  const std::string path_;
  rd_error error_ = {};
  int64_t integer_ = 0;
  int depth_ = 0;
};

using Call = void (*)(Caller&);
extern const std::vector<Call> kTensorCalls;
extern const std::vector<Call> kCaptureCalls;
extern const std::vector<Call> kWholeCaptures;
extern const std::vector<Call> kProgramCalls;

}  // namespace rondel::fuzz
