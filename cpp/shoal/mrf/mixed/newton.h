// Minimises the penalised pseudo-likelihood by Newton's method. A Hessian is kept for as long as
// the steps shrink quickly.
#pragma once

#include <functional>

#include "shoal/mrf/mixed/quadratic.h"

namespace shoal::mrf::mixed {

struct NewtonPlan {
  Penalty penalty;
  Index max_iter = 100;
  double tol = 1e-6;  // the run ends with a step that moves a typical parameter no further
};

enum class Stop { kStep, kUnbounded, kMaxIter, kNoProgress };

struct Solution {
  Model model;
  double loss = 0;  // without the penalty
  Stop stop = Stop::kMaxIter;
  Index n_iter = 0, n_evaluations = 0;
  Vector<double> drifts;  // for each statistic, the last step's largest change in a coupling
};

// The rows may be anywhere, so long as this gives their expansion.
using Expand = std::function<Expansion(const Model&, bool with_curvature)>;

// Levels that `start` does not take stay so. `total` is the rows' total count. `curvature` is empty
// or from an earlier run on the same rows, and is left for the next one. Throws
// std::invalid_argument if the shapes disagree.
Solution minimise(const Expand& expand, const Layout& layout, Model start, double total,
                  const NewtonPlan& plan, Curvature& curvature, const Execution& execution);

}  // namespace shoal::mrf::mixed
