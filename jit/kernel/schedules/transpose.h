#pragma once

#include <utility>
#include <vector>

#include "jit/kernel/schedules/point.h"

namespace rondel::kernel {

// As many trips of a loop as a vector has lanes, from a multiple of that. The first exists.
struct Side {
  const Loop& loop;
  Reg first;
};

// A formula's values over a square, read as vectors along `contiguous` and turned by shuffles,
// which costs a tenth of gathering them. Vector i is trip i of `contiguous`, and its lanes run
// along `strided`. Places beyond either extent hold any value.
std::vector<Reg> ReadTransposed(Writer& writer, const Formulas& formulas, int id,
                                const Side& contiguous, const Side& strided, int lanes);

// Takes over a map's loads that are contiguous along the wrong loop, for one square of its points.
class TurnedSquare {
 public:
  // The map's vectors run along `strided`.
  TurnedSquare(Writer& writer, const Formulas& formulas, const Loop& contiguous,
               const Loop& strided, int64_t side, int lanes);

  // Copies the square that starts at these trips to scratch.
  void Read(Reg first_contiguous, Reg first_strided);
  // Puts the loads at the loops' current point in the writer.
  void Supply();

 private:
  Reg PlaceOf(Reg memory, int id, Reg contiguous, Reg strided);

  Writer& writer_;
  const Formulas& formulas_;
  const Loop contiguous_;
  const Loop strided_;
  const int64_t side_;
  const int lanes_;
  // Each load's formula, and its scratch.
  std::vector<std::pair<int, Reg>> loads_;
  Reg first_contiguous_;
  Reg first_strided_;
};

}  // namespace rondel::kernel
