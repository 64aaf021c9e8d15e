// Loads and runs a file of save_sample.py.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "c_api/test_support.h"

namespace rondel::c_api {

class Sample {
 public:
  explicit Sample(const std::string& name, rd_load_options options = {}) {
    options.size = sizeof(options);
    program = rd_program_load(("c_api/saved/" + name + ".rondel").c_str(), &options, &load_error);
  }
  ~Sample() { rd_release(program); }

  struct Result {
    rd_error error = {};
    std::array<float, 6> scores = {};
    std::array<float, 2> log = {};
    int64_t calls = 0;
  };

  // The program loops up to `scale`, and so for ever if that is beyond a float's whole numbers.
  Result Run(std::vector<int64_t> ids, float scale = 2, rd_canceller canceller = 0) const {
    Result result;
    int64_t position = 1;
    const std::array<rd_array, 4> inputs = {
        rd_array{{RD_INT64, 0, 1, {std::ssize(ids)}}, ids.data(), 8 * std::ssize(ids)},
        Over(result.log), rd_array{{RD_INT64, 0, RD_RANK_NUMBER}, &position, 8},
        rd_array{{RD_FLOAT32, 0, RD_RANK_NUMBER}, &scale, 4}};
    std::array<rd_array, 2> outputs = {Over(result.scores), rd_array{{}, &result.calls, 8}};
    rd_program_run_until(program, canceller, inputs.data(), 4, outputs.data(), 2, &result.error);
    return result;
  }

  rd_program program = 0;
  rd_error load_error = {};
};

}  // namespace rondel::c_api
