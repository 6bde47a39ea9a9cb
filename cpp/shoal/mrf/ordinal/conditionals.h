// The pseudo-likelihood of complete rows: the sum over rows and items of -log P(item | the rest).
//
// Each conditional is an adjacent-category logit in the rest score, the sum of couplings(i, j) v_j.
#pragma once

#include "shoal/mrf/ordinal/model.h"
#include "shoal/parallel.h"

namespace shoal::mrf::ordinal {

// The loss near a model. Expansions of separate rows add up.
//
// An item's own parameters are its thresholds, and then its row of couplings. So a coupling has
// one derivative in each of its two items, and the whole derivative is their sum.
struct Expansion {
  double loss = 0;
  Matrix<double> gradient;   // items by own parameters
  Matrix<double> curvature;  // each item's Hessian, one below the other; empty unless asked for
};

class Conditionals {
 public:
  // Copies its arguments. Each row's part is multiplied by its count. Throws std::invalid_argument
  // if the shapes disagree, or if a row has a missing answer.
  Conditionals(MatrixView<int8_t> rows, VectorView<double> counts, Scores scores);

  // The model must take every level in the rows.
  Expansion expand(const Model& model, bool with_curvature, const Execution& execution) const;

 private:
  class Sums;

  Scores scores_;
  Matrix<int8_t> by_row_;   // padded to whole blocks of rows, and whole vectors of items
  Matrix<int8_t> by_item_;  // its transpose
  Vector<double> counts_;
  Matrix<double> level_counts_;
  Index n_levels_;  // one more than the highest in the rows
};

}  // namespace shoal::mrf::ordinal
