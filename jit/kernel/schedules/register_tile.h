// The innermost part of every product on a CPU: a few rows of sums, each a few vectors wide, that
// stay in registers while a loop adds to them.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "jit/kernel/schedules/writer.h"

namespace rondel::kernel {

class RegisterTile {
 public:
  struct Size {
    int height;
    int vectors;
    int lanes;
  };
  // The address of a row's first element.
  using LineOf = absl::FunctionRef<Reg(int row)>;

  // The sums start at zero.
  RegisterTile(loop::Builder& builder, DType dtype, Size size);

  // As many vectors as a row of the tile has.
  std::vector<Reg> LoadLine(Reg line);
  // Adds to each row its scalar times `right`.
  void Add(absl::FunctionRef<Reg(int row)> left, absl::Span<const Reg> right);
  // Unless `is_first` is null or true, the sums are added to what is there.
  void Store(LineOf line_of, Reg is_first = {});

 private:
  Reg VectorAt(Reg line, int number);

  loop::Builder& builder_;
  const DType dtype_;
  const Size size_;
  std::vector<loop::Variable> sums_;
};

// Heights, highest first, that can make up any number of rows up to `rows`.
std::vector<int> HeightsFor(const Dim& rows, int highest);
// Those that make up exactly `rows`, which may be fewer.
std::vector<int> ExactHeightsFor(const Dim& rows, int highest);

// Covers the rows with groups, each of the highest that fits. `finish` follows each group; it is
// written once, whereas `body` is written for each height.
void ForEachRowGroup(
    loop::Builder& builder, absl::Span<const int> heights, Reg begin, Reg end,
    absl::FunctionRef<void(int height, Reg row)> body,
    absl::FunctionRef<void(Reg begin, Reg end)> finish = [](Reg, Reg) {});

// The least power of two of pieces that make up this many bytes.
int TimesToFill(int64_t bytes, int64_t piece);

// Enough that counting and prefetching cost little beside them, if each reads this many vectors.
inline int StepsPerTrip(int vectors) { return TimesToFill(8, vectors); }

// Counts from `begin` to `end`, with a power of two of steps written out in each trip. Those that
// are left over, unless `divides` says that none are, come one by one.
void InTrips(loop::Builder& builder, Reg begin, Reg end, int steps, bool divides,
             absl::FunctionRef<void(Reg step, bool starts_trip)> body);

}  // namespace rondel::kernel
