// A symmetric positive definite matrix whose entries all lie near its diagonal.
#pragma once

#include <vector>

#include "shoal/types.h"

namespace shoal::additive {

class Band {
 public:
  // All zeros. No entry may be further than `reach` from the diagonal.
  Band(Index size = 0, Index reach = 0);

  // The entry at (row, row + distance), for a distance from 0 to the reach.
  double& at(Index row, Index distance) { return entries_[row * (reach_ + 1) + distance]; }
  double at(Index row, Index distance) const { return entries_[row * (reach_ + 1) + distance]; }

  // Replaces the matrix by its LDL' factors, in size * reach^2 / 2 steps. A pivot that rounding has
  // wiped out is raised a little. The methods below need the factors.
  void factor();

  double log_determinant() const;

  // Replaces the vector by the inverse times it.
  void solve(double* vector) const;

  // The inverse's entries within the band, by Takahashi's recurrence, in size * reach^2 steps.
  Band inverse() const;

 private:
  Index size_, reach_;
  std::vector<double> entries_;  // After `factor`, a row holds 1 / D and then a column of L.
};

}  // namespace shoal::additive
