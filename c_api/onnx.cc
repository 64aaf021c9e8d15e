// Loading ONNX models.

#include "c_api/boundary.h"

namespace rondel::c_api {
namespace {

absl::Status Absent() { return UnsupportedError("this build has no ONNX importer"); }

}  // namespace

extern "C" {

RD_API rd_program rd_program_load_onnx(const char*, const rd_load_options*, const char*,
                                       const int64_t*, int64_t, rd_error* error) {
  Report(error, Absent);
  return 0;
}

RD_API rd_program rd_program_load_onnx_bytes(const void*, int64_t, const rd_load_options*,
                                             const char*, const int64_t*, int64_t,
                                             rd_error* error) {
  Report(error, Absent);
  return 0;
}

RD_API const char* rd_onnx_unsupported(rd_scope scope, const char*) {
  InBasicScope(scope, [](BasicScope&) { return Absent(); });
  return nullptr;
}

RD_API const char* rd_onnx_operators(rd_scope scope) {
  InBasicScope(scope, [](BasicScope&) { return Absent(); });
  return nullptr;
}

RD_API rd_program rd_program_specialize(rd_program, const rd_array*, int64_t, rd_error* error) {
  Report(error, Absent);
  return 0;
}

RD_API rd_code rd_program_specializes(rd_program, int64_t*, rd_error* error) {
  return Report(error, Absent);
}

}  // extern "C"
}  // namespace rondel::c_api
