// What the tests of rondel.h share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <ostream>
#include <span>
#include <vector>

#include "c_api/rondel.h"

inline void PrintTo(const rd_error& error, std::ostream* out) {
  *out << "code " << error.code << ": " << error.message;
}

namespace rondel::c_api {

MATCHER_P2(IsError, code, fragment, "") {
  return arg.code == code && std::strstr(arg.message, fragment) != nullptr;
}

inline int64_t HandlesLive() { return rd_counter_value(RD_COUNTER_HANDLES_LIVE); }

inline rd_value Word(rd_tensor tensor) { return {RD_VALUE_TENSOR, {.integer = tensor}}; }
inline rd_value Number(double number) { return {RD_VALUE_FLOAT, {.real = number}}; }

inline rd_tensor Apply(rd_scope scope, const char* op, std::initializer_list<rd_value> words) {
  return rd_apply(scope, rd_op_find(op), words.begin(), std::ssize(words));
}

inline rd_tensor Times(rd_scope scope, rd_tensor x, double factor) {
  return Apply(scope, "multiply", {Word(x), Number(factor)});
}

inline rd_spec VectorSpec(rd_dim length) {
  return {.dtype = RD_FLOAT32, .rank = 1, .shape = {length}};
}

inline rd_array Over(std::span<float> memory) {
  return {VectorSpec(std::ssize(memory)), memory.data(), static_cast<int64_t>(memory.size_bytes())};
}

inline rd_tensor Vector(rd_scope scope, std::vector<float> elements) {
  const rd_array array = Over(elements);
  return rd_tensor_from_array(scope, &array);
}

// Empty on an error.
inline std::vector<float> Read(rd_scope scope, rd_tensor vector) {
  rd_spec spec;
  if (rd_tensor_spec(scope, vector, &spec) != RD_OK) return {};
  std::vector<float> elements(spec.shape[0]);
  if (rd_tensor_read(scope, vector, elements.data(), Over(elements).bytes) != RD_OK) return {};
  return elements;
}

inline rd_error TakeError(rd_scope scope) {
  rd_error error;
  const rd_code code = rd_scope_take_error(scope, &error);
  EXPECT_EQ(code, error.code);
  return error;
}

// A call fails by returning its code, or zero in place of a value.
inline void ExpectFailure(rd_code returned, rd_code code) { EXPECT_EQ(returned, code); }
inline void ExpectFailure(int64_t returned, rd_code) { EXPECT_EQ(returned, 0); }
inline void ExpectFailure(const void* returned, rd_code) { EXPECT_EQ(returned, nullptr); }

// For a call that leaves its error in the fixture's scope.
#define EXPECT_FAILS(call, code, fragment)         \
  do {                                             \
    SCOPED_TRACE(#call);                           \
    ExpectFailure(call, code);                     \
    EXPECT_THAT(Error(), IsError(code, fragment)); \
  } while (false)

// For a call that fills in `error`.
#define EXPECT_REPORTS(call, code, fragment)     \
  do {                                           \
    SCOPED_TRACE(#call);                         \
    rd_error error = {};                         \
    ExpectFailure(call, code);                   \
    EXPECT_THAT(error, IsError(code, fragment)); \
  } while (false)

// Every test must leave no error unread, and no handle or byte behind.
class ScopeTest : public testing::Test {
 protected:
  ~ScopeTest() override {
    EXPECT_THAT(Error(), IsError(RD_OK, ""));
    rd_release(scope_);
    rd_release(jit_);
    EXPECT_EQ(HandlesLive(), handles_before_);
    EXPECT_EQ(rd_counter_value(RD_COUNTER_BYTES_LIVE), bytes_before_);
  }

  rd_error Error() const { return TakeError(scope_); }

  int64_t Stat(rd_jit_stat stat) const {
    int64_t value = -1;
    EXPECT_EQ(rd_jit_get_stat(jit_, stat, &value, nullptr), RD_OK);
    return value;
  }

  const int64_t handles_before_ = HandlesLive();
  const int64_t bytes_before_ = rd_counter_value(RD_COUNTER_BYTES_LIVE);
  const rd_scope scope_ = rd_scope_create(0);
  rd_jit jit_ = rd_jit_create(nullptr, nullptr);
  const rd_tensor x_ = Vector(scope_, {1, 2});
};

}  // namespace rondel::c_api
