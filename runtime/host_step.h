// The steps that the host runs between batches: branches, loops, custom ops and checked kernels.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/executable.h"
#include "runtime/shape.h"

namespace rondel {

// Plain data, like the Executable that holds it. Its integers are places among the step's buffers,
// which may be on any devices.
struct HostStep {
  enum class Kind : uint8_t { kCond, kWhile, kCustom, kCheckedKernel };
  static constexpr int kNone = -1;

  // It has no weights, and shares the symbols of the executable around it.
  struct Region {
    Executable executable;
    std::vector<int> inputs;
    std::vector<int> outputs;
  };

  // A loop's value that the body cannot change in place. Trips read it from one of the two buffers
  // and write it to the other, in turn.
  struct Alternation {
    int input = 0;
    int output = 0;
    int spare = kNone;
  };

  // Where the regions keep their intermediates.
  struct Arena {
    Device device = Device::kCpu;
    int buffer = kNone;
  };

  Kind kind = Kind::kCond;
  // The true and the false branch; or the body, whose last output says whether to run it again.
  std::vector<Region> regions = {};
  // A bool in host memory, which picks the branch, or says whether to enter the loop.
  int predicate = kNone;
  // Host memory for a pointer to each input and output of a region.
  int pointers = kNone;
  std::vector<Arena> arenas = {};
  std::vector<Alternation> alternations = {};

  // A custom op takes the step's buffers in order. `access` has a letter of access.h for each.
  // A checked kernel has only a name, which is the text of a graph that calls it.
  std::string name = {};
  std::string access = {};
  std::vector<TensorType> types = {};
};

}  // namespace rondel
