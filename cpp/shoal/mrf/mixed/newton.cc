#include "shoal/mrf/mixed/newton.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shoal::mrf::mixed {
namespace {

// Near an optimum, Newton's steps shrink with the gain that they promise. If they are still this
// long when the gain for each row has all but vanished, the optimum lies at infinity.
constexpr double kLongStep = 0.02, kNoGain = 1e-10;
// The quadratic model is trusted for a short step, and none moves a coupling past the longest.
constexpr double kShortStep = 0.15, kLongestStep = 2;
// A step that gains this much for each value changes the curvature too much for it to be kept.
constexpr double kLargeGain = 0.05;

Model moved(const Model& model, const Model& step, double share) {
  return {model.thresholds + share * step.thresholds, model.couplings + share * step.couplings};
}

// The couplings of continuous columns are as large as their precisions.
double unit_of(const Layout& layout, const Model& model) {
  double unit = 1;
  for (Index i = 0; i < layout.n_nodes; ++i) {
    if (layout.columns[i].is_continuous()) unit = std::max(unit, model.thresholds(i, 1));
  }
  return unit;
}

}  // namespace

Solution minimise(const Expand& expand, const Layout& layout, Model start, double total,
                  const NewtonPlan& plan, Curvature& curvature, const Execution& execution) {
  start.check(layout);
  const Index n = layout.n_nodes, m = layout.scores.cols();
  Solution found;
  Model& model = found.model = std::move(start);
  const auto measure = [&](const Model& at, bool with_curvature) {
    Expansion point = expand(at, with_curvature);
    point.gradient.check(layout);
    ++found.n_evaluations;
    return point;
  };
  const Quadratic quadratic(layout, model, plan.penalty, curvature, execution);
  // An old Hessian would hide that there is no optimum.
  const bool is_bounded = plan.penalty.l1 > 0 || plan.penalty.l2 > 0;
  const bool needs_curvature = !is_bounded || !curvature.suits(model);
  Expansion point = measure(model, needs_curvature);
  require(!needs_curvature || point.curvature.size() == layout.curvature_size(),
          "an expansion must match the layout");
  found.drifts.setZero(layout.n_statistics());
  const double least_gain = plan.tol * plan.tol * total * n * (m + n);
  double last_length = HUGE_VAL, last_gain = HUGE_VAL;
  for (; found.stop == Stop::kMaxIter && found.n_iter < plan.max_iter; ++found.n_iter) {
    const bool is_fresh = point.curvature.size() > 0;
    if (is_fresh) curvature = Curvature(layout, model, std::exchange(point.curvature, {}));
    const Model step = quadratic.step(model, point.gradient, plan.tol);
    found.drifts = step.couplings.cwiseAbs().rowwise().maxCoeff();
    const double drift = found.drifts.lpNorm<Eigen::Infinity>();
    const double length = std::max(drift, step.thresholds.lpNorm<Eigen::Infinity>());
    const double slope = point.gradient.thresholds.cwiseProduct(step.thresholds).sum() +
                         point.gradient.couplings.cwiseProduct(step.couplings).sum();
    const double penalty = quadratic.penalty_at(model);
    const double gain = penalty - quadratic.penalty_at(moved(model, step, 1)) - slope;

    if (length <= plan.tol ||
        (drift < kShortStep && length < 4 * kShortStep && gain <= least_gain)) {
      model = moved(model, step, 1);
      point.loss += slope + gain / 2;  // as the quadratic model has it
      found.stop = Stop::kStep;
    } else if (is_fresh && length > kLongStep && gain < kNoGain * total) {
      found.stop = is_bounded ? Stop::kStep : Stop::kUnbounded;
    } else {
      found.stop = Stop::kNoProgress;
      // A threshold may have to balance a coupling at the far ends of two scales.
      const double reach = std::max(drift, 4 * length / (m * m)) / unit_of(layout, model);
      // Without a penalty, only the steps' lengths show that there is no optimum.
      const bool is_slow = is_bounded ? gain > last_gain / 5 || gain > kLargeGain * total * n
                                      : length > last_length / 3 || length > 0.7;
      const double cost = point.loss + penalty, rounding = 1e-13 * (total * n + std::abs(cost));
      for (double share = std::min(1.0, kLongestStep / reach); share * length > 1e-12;
           share *= 0.4) {
        Model trial = moved(model, step, share);
        Expansion there = measure(trial, is_slow);
        const double allowed = cost - 0.1 * share * gain + rounding;
        if (!(there.loss + quadratic.penalty_at(trial) <= allowed)) continue;
        model = std::move(trial);
        point = std::move(there);
        found.stop = Stop::kMaxIter;  // Nothing else has ended the run yet.
        break;
      }
    }
    last_length = length;
    last_gain = gain;
  }
  found.loss = point.loss;
  return found;
}

}  // namespace shoal::mrf::mixed
