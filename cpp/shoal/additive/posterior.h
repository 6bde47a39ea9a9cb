// Each term's Gaussian posterior, given the other terms, with a constant of its own that is free.
//
// A node's value is the sum of a few consecutive variables, called its parts. The prior is a list
// of contrasts: sparse combinations of one term's variables, each with a precision. A term's
// Hessian is then a band matrix, so all that follows takes time in proportion to the nodes.
//
// Matrices have one row for each of the model's outputs. Shapes that disagree throw
// std::invalid_argument.
#pragma once

#include <Eigen/SparseCore>

#include "shoal/additive/band.h"
#include "shoal/additive/layout.h"
#include "shoal/parallel.h"

namespace shoal::additive {

using Contrasts = Eigen::SparseMatrix<double, Eigen::RowMajor>;

// The shape of the prior, which stays the same while the precisions change.
class Prior {
 public:
  // `n_parts` and `n_contrasts` have an entry for each term. The contrasts come term by term, and
  // the columns of each ascend.
  Prior(Layout layout, VectorView<int64_t> n_parts, VectorView<int64_t> n_contrasts,
        Contrasts contrasts);

  // From variables to the nodes' values, and the transpose of that.
  Matrix<double> to_nodes(MatrixView<double> variables) const;
  Matrix<double> from_nodes(MatrixView<double> nodes) const;

  // From variables to the contrasts' values, and the transpose of that.
  Matrix<double> contrasts(MatrixView<double> variables) const;
  Matrix<double> from_contrasts(MatrixView<double> values) const;

 private:
  friend class Posterior;
  struct Block {
    Term term;
    Index n_parts, first_variable, first_contrast, n_contrasts, reach;

    Index n_variables() const { return term.n_nodes() * n_parts; }
  };

  std::vector<Block> blocks_;
  Index n_nodes_;
  Contrasts contrasts_;
};

struct Variances {
  Matrix<double> of_contrasts;
  Matrix<double> of_nodes;  // once the term's mean over the rows is subtracted
};

class Posterior {
 public:
  // `grams` is as `gram` gives it. The prior must outlive this.
  Posterior(const Prior& prior, MatrixView<double> grams, MatrixView<double> precisions,
            const Execution& execution);

  // The sums of the Gram matrices' rows: how much of the rows' weight each node has.
  const Matrix<double>& masses() const { return masses_; }

  // Each term's covariance times its part of `gradient`, which must be that of centred residuals.
  Matrix<double> solve(MatrixView<double> gradient, const Execution& execution) const;

  Variances variances(const Execution& execution) const;

  // Of each term's Hessian.
  Matrix<double> log_determinants() const;

 private:
  // The constant is eliminated by the Sherman-Morrison formula: with C the inverse of `band` and h
  // the masses, the covariance is C + C h h' C / slack.
  struct Factors {
    Band band;
    Vector<double> shift;  // C h
    double total, slack;   // the sum of h, and that less h' C h
  };

  template <class Function>
  void for_each_block(const Execution& execution, double passes, Function function) const;
  Factors factor(const Prior::Block& block, const double* gram, const double* precisions,
                 double* masses) const;

  const Prior& prior_;
  Index n_outputs_;
  Matrix<double> masses_;
  std::vector<Factors> factors_;
};

}  // namespace shoal::additive
