// The pseudo-likelihood of complete rows: the sum over rows and nodes of -log P(node | the rest).
//
// A conditional is Gaussian, or else a softmax. With one statistic, that is the adjacent-category
// logit.
#pragma once

#include "shoal/mrf/mixed/model.h"
#include "shoal/parallel.h"

namespace shoal::mrf::mixed {

// The loss near a model. Expansions of separate rows add up.
//
// A coupling has one derivative in each of its two nodes, and the whole derivative is their sum.
struct Expansion {
  double loss = 0;
  Model gradient;
  Vector<double> curvature;  // each node's Hessian by its own parameters, in turn; or else empty
};

// Of each node's statistics, given the rest of a row. Both are rows by statistics.
struct Moments {
  Matrix<double> means, variances;
};

class Conditionals {
 public:
  // Copies its arguments. Each row's part is multiplied by its count. Throws std::invalid_argument
  // if the shapes disagree, or if a discrete value is not one of its column's levels.
  template <class Code>
  Conditionals(MatrixView<Code> rows, VectorView<double> counts, Layout layout);

  const Layout& layout() const { return layout_; }

  // The model must take every level in the rows. The loss is infinite if a variance is negative.
  Expansion expand(const Model& model, bool with_curvature, const Execution& execution) const;

  Moments moments(const Model& model) const;

 private:
  class Block;
  class Sums;

  Layout layout_;
  Index n_rows_;
  // A column's values are a row of one of these, which are padded to whole blocks.
  Matrix<int8_t> levels_;  // from 0
  Matrix<double> values_;
  // For each column: that row, and where its thresholds, their products with its statistics, and
  // the products of its statistics start among those of all the nodes. The last has the totals.
  struct Places {
    Index row, threshold, lean, product;
  };
  std::vector<Places> places_;
  Vector<double> counts_;
  Matrix<double> level_counts_;
};

}  // namespace shoal::mrf::mixed
