// A kernel's body as instructions for the machine. Values live in numbered slots. The first hold
// the kernel's memories, and the next the program ids.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "jit/check/finding.h"
#include "jit/graph/user_kernel.h"
#include "runtime/runner.h"

namespace rondel::check {

// Computes a graph that has no weights, regions or accesses. Any number of threads may call it.
using Evaluator = std::function<absl::Status(const Call&)>;
using MakeEvaluator = absl::FunctionRef<absl::StatusOr<Evaluator>(const Graph&)>;

inline constexpr int kNone = -1;

// One access in the body's text.
struct Site {
  int memory;
  Access::Kind kind;
  std::string place;
};

// It broadcasts to an access. If it has no slot, its element at each position is the sum of the
// scalars in `offsets`, plus `step` times that position.
struct ArrayPlan {
  Shape shape = {};
  int slot = kNone;
  std::vector<int> offsets = {};
  Dim step = 0;
};

struct AddressPlan {
  struct Axis {
    Dim block_size;
    int block_index;
    ArrayPlan indices;
  };

  int site;
  Shape shape;
  std::vector<Axis> axes = {};
  std::optional<ArrayPlan> mask = {};
};

struct Instruction;

struct Block {
  std::vector<Instruction> instructions;
  std::vector<int> results;
};

struct Instruction {
  // A map of single integers or bools.
  struct Scalar {
    ScalarOp op;
    DType operand_dtype;
    DType dtype;
    std::vector<int> operands;
    int result;
  };

  // Any other pure nodes.
  struct Stretch {
    int evaluator = kNone;
    std::vector<int> operands = {};
    std::vector<int> results = {};
    std::vector<Dim> result_bytes = {};
    // The access whose address it computes, if any.
    int site = kNone;
  };

  struct Load {
    AddressPlan source;
    int result;
  };

  struct Store {
    AddressPlan destination;
    ArrayPlan values;
  };

  struct StartCopy {
    AddressPlan source;
    AddressPlan destination;
    AddressPlan semaphore;
  };

  struct Wait {
    AddressPlan semaphore;
  };

  struct Branch {
    int predicate;
    // For true, then for false.
    std::vector<Block> blocks = {};
    std::vector<int> results = {};
  };

  struct Loop {
    struct Carried {
      int initial;
      int slot;
      Dim bytes;
    };

    int predicate;
    std::vector<Carried> carried = {};
    // Gives the next of each carried value, and then the next predicate.
    Block body = {};
    // Whether it goes on depends on floats that are skipped.
    bool is_blind = false;
  };

  using Action = std::variant<Scalar, Stretch, Load, Store, StartCopy, Wait, Branch, Loop>;

  Action action;
  // The slots that nothing after it reads.
  std::vector<int> spent = {};
};

struct Plan {
  // A scalar that is the same throughout a call.
  struct Constant {
    int slot;
    Dim bits;
  };

  // For a kernel that has been verified.
  static absl::StatusOr<Plan> Make(KernelCall call, MakeEvaluator make_evaluator);

  int SlotOfProgramId(int axis) const { return call.memory_count() + axis; }
  // What is loaded, computed or stored in such a dtype is infinity, so no slot holds it.
  bool Skips(DType dtype) const {
    return call.check && call.check->skip_floating_point && IsFloat(dtype);
  }

  KernelCall call;
  Block body = {};
  std::vector<Site> sites = {};
  std::vector<Constant> constants = {};
  std::vector<Evaluator> evaluators = {};
  int slot_count = 0;
};

}  // namespace rondel::check
