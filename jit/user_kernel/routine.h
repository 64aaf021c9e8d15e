// One step of a user's kernel, as a structured program whose statements are ordinary kernels.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "jit/kernel/loop_ir.h"
#include "runtime/executable.h"

namespace rondel::user_kernel {

// A piece of memory that overlaps no other.
struct Area {
  enum class Kind : uint8_t {
    kConstant,   // A buffer that the kernel only reads.
    kResult,     // A buffer that it writes.
    kScratch,    // Lasts from step to step.
    kTemporary,  // Lasts from its first use in a step to its last.
  };

  bool is_buffer() const { return kind <= Kind::kResult; }

  Kind kind;
  Dim bytes;
  int buffer = -1;
};

struct Place {
  bool operator==(const Place&) const = default;

  int area = -1;
  // In bytes.
  Dim offset = 0;
};

struct Statement;
using Block = std::vector<Statement>;

// All the tiles of a kernel.
struct Run {
  loop::Kernel kernel;
  Workload work;
  std::vector<Place> buffers;
};

struct Copy {
  Place from;
  Place to;
  Dim bytes;
};

// Gives a symbol the integer or the bool at a place, for the rest of the block.
struct Bind {
  Dim symbol;
  Place place;
  DType dtype;
};

// An IndexError unless 0 <= value < limit. In the message, "{}" stands for the value.
struct Require {
  Dim value;
  Dim limit;
  std::string message;
};

struct Branch {
  // The condition is that none is negative.
  std::vector<Dim> slacks;
  Block if_true;
  Block if_false;
};

// Repeats while the bool at a place is true.
struct Loop {
  Place predicate;
  Block body;
};

struct Statement {
  std::variant<Run, Copy, Bind, Require, Branch, Loop> action;
};

struct Routine {
  Device device = Device::kCpu;
  std::vector<Area> areas;
  Block body;
};

// Visits each statement, and then those inside it.
template <typename Visit>
void ForEachStatement(const Block& block, const Visit& visit) {
  for (const Statement& statement : block) {
    visit(statement);
    if (const auto* loop = std::get_if<Loop>(&statement.action))
      ForEachStatement(loop->body, visit);
    if (const auto* branch = std::get_if<Branch>(&statement.action)) {
      ForEachStatement(branch->if_true, visit);
      ForEachStatement(branch->if_false, visit);
    }
  }
}

}  // namespace rondel::user_kernel
