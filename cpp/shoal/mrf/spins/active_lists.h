// Rows kept as lists of the units that are on, for sums over pairs that cost K^2 a row, not N^2.
#pragma once

#include <cstdint>
#include <vector>

#include "shoal/types.h"

namespace shoal::mrf {

class ActiveLists {
 public:
  // A unit is on where its entry is positive.
  explicit ActiveLists(MatrixView<int8_t> rows);

  // For each row, the sum of table(i, j) over the units j <= i that are both on. Throws
  // std::invalid_argument unless the table is units by units.
  Vector<double> gather(MatrixView<double> table) const;

  // The transpose: entry (i, j), for j <= i, sums the weights of the rows in which both are on.
  Matrix<double> scatter(VectorView<double> weights) const;

 private:
  Index n_units_;
  std::vector<int32_t> units_;
  std::vector<Index> starts_;  // of each row's list, and then the end of the last
  std::vector<Index> order_;   // the rows, shortest list first, which makes the loops predictable
};

}  // namespace shoal::mrf
