// Minimises the pseudo-likelihood plus l2 / 2 J^2 + l1 |J| for each pair, by Newton's method.
//
// Each item's thresholds are eliminated from its own Hessian. The step in the couplings then comes
// from conjugate gradients, or under an L1 penalty from coordinate descent. A Hessian is kept for
// as long as the steps shrink quickly.
#pragma once

#include <functional>

#include "shoal/mrf/ordinal/conditionals.h"

namespace shoal::mrf::ordinal {

struct NewtonPlan {
  double l2 = 0, l1 = 0;
  Matrix<bool> support;  // the pairs that may be coupled; empty for all
  Index max_iter = 100;
  double tol = 1e-6;  // the run ends with a step that moves a typical parameter no further
};

enum class Stop { kStep, kUnbounded, kMaxIter, kNoProgress };

struct Solution {
  Model model;
  double loss = 0;  // without the penalty
  Stop stop = Stop::kMaxIter;
  Index n_iter = 0, n_evaluations = 0;
  Vector<double> drifts;  // for each item, the last step's largest change in a coupling
};

// The rows may be anywhere, so long as this gives their expansion.
using Expand = std::function<Expansion(const Model&, bool with_curvature)>;

// Levels that `start` does not take stay so, and an item with one level keeps its couplings.
// `total` is the rows' total count. Throws std::invalid_argument if the shapes disagree.
Solution minimise(const Expand& expand, Model start, double total, const NewtonPlan& plan,
                  const Execution& execution);

}  // namespace shoal::mrf::ordinal
