#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "runtime/dim.h"

namespace rondel::onnx {

// What a model may ask of one call.
struct Sample {
  // Symbols go by name, since each trace gives them bounds of its own.
  int64_t ValueOf(const Dim& dim) const {
    return dim.Evaluate([&](const Atom& symbol) -> int64_t {
      for (const Binding& binding : symbols) {
        if (binding.symbol->name == symbol.name) return binding.value;
      }
      return 0;
    });
  }

  absl::Span<const Binding> symbols;
  // The elements of an input, in host memory.
  absl::FunctionRef<absl::StatusOr<const void*>(int input)> data;
};

// What a program took from the call that it was compiled for. It serves every call that agrees.
struct Guards {
  // These include each size of the inputs below.
  std::vector<std::pair<Dim, int64_t>> dims;
  // The bytes of some inputs, which the program does not take.
  std::map<int, std::string> inputs;
};

}  // namespace rondel::onnx
