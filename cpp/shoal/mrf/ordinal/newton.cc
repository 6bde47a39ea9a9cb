#include "shoal/mrf/ordinal/newton.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace shoal::mrf::ordinal {
namespace {

// Near an optimum, Newton's steps shrink with the gain that they promise. If they are still this
// long when the gain for each row has all but vanished, the optimum lies at infinity.
constexpr double kLongStep = 0.02, kNoGain = 1e-10;
// The quadratic model is trusted for a short step, and none moves a coupling past the longest.
constexpr double kShortStep = 0.15, kLongestStep = 2;
// A step is solved for until what is left of it has shrunk by this factor.
constexpr double kInnerTolerance = 0.02;
constexpr int kMostInnerRounds = 2000;

struct Pair {
  Index i, j;
};

// to += factor * from
inline void add_scaled(double* __restrict to, const double* __restrict from, double factor,
                       Index n) {
  for (Index k = 0; k < n; ++k) to[k] += factor * from[k];
}

// The quadratic model of the penalised loss, and its minimum.
class Quadratic {
 public:
  Quadratic(const Model& model, const NewtonPlan& plan, const Execution& execution)
      : plan_(plan), execution_(execution), n_(model.n_items()), m_(model.n_levels()), levels_(n_) {
    for (Index i = 0; i < n_; ++i) {
      Index likeliest;  // Its threshold is held, since only their differences matter.
      model.thresholds.row(i).maxCoeff(&likeliest);
      for (Index k = 0; k < m_; ++k) {
        if (k != likeliest && model.takes(i, k)) levels_[i].push_back(k);
      }
      for (Index j = 0; j < i; ++j) {
        const bool is_allowed = plan.support.size() == 0 || plan.support(i, j);
        if (is_allowed && !levels_[i].empty() && !levels_[j].empty()) pairs_.push_back({i, j});
      }
    }
  }

  // Takes the items' Hessians, and eliminates the thresholds from each.
  void set_curvature(Matrix<double> curvature) {
    curvature_ = std::move(curvature);
    for (Index i = 0; i < n_; ++i) {
      for (const Index k : levels_[i]) {
        double* pivot = row(i, k);
        pivot[k] = std::max(pivot[k], 1e-12);
        for (Index a = k + 1; a < m_ + n_; ++a) {
          add_scaled(row(i, a) + k + 1, pivot + k + 1, -pivot[a] / pivot[k], m_ + n_ - k - 1);
        }
      }
    }
    diagonal_.resize(std::ssize(pairs_));
    for (Index p = 0; const auto [i, j] : pairs_) {
      diagonal_[p++] = std::max(row(i, m_ + j)[m_ + j] + row(j, m_ + i)[m_ + i], 1e-12) + plan_.l2;
    }
  }

  // The step in each item's own parameters.
  Matrix<double> step(const Model& at, Matrix<double> gradient) const {
    for (Index i = 0; i < n_; ++i) {
      for (const Index k : levels_[i]) {
        const double* pivot = row(i, k);
        add_scaled(&gradient(i, k + 1), pivot + k + 1, -gradient(i, k) / pivot[k], m_ + n_ - k - 1);
      }
    }
    Vector<double> couplings(std::ssize(pairs_));
    for (Index p = 0; const auto [i, j] : pairs_) couplings[p++] = at.couplings(i, j);
    const Vector<double> changes =
        plan_.l1 > 0 ? descend(couplings, gradient) : conjugate_gradients(couplings, gradient);

    Matrix<double> step = Matrix<double>::Zero(n_, m_ + n_);
    for (Index p = 0; const auto [i, j] : pairs_) step(i, m_ + j) = step(j, m_ + i) = changes[p++];
    for (Index i = 0; i < n_; ++i) {
      for (auto k = levels_[i].rbegin(); k != levels_[i].rend(); ++k) {
        const Index n_later = m_ + n_ - *k - 1;
        const auto pivot = curvature_.row(i * (m_ + n_) + *k);
        step(i, *k) =
            -(gradient(i, *k) + pivot.tail(n_later).dot(step.row(i).tail(n_later))) / pivot[*k];
      }
    }
    return step;
  }

 private:
  double* row(Index item, Index a) { return &curvature_(item * (m_ + n_) + a, 0); }
  const double* row(Index item, Index a) const { return &curvature_(item * (m_ + n_) + a, 0); }

  // Adds to the items' gradients what a change in one coupling does to them.
  void move(Pair pair, double change, Matrix<double>& gradient) const {
    add_scaled(&gradient(pair.i, m_), row(pair.i, m_ + pair.j) + m_, change, n_);
    add_scaled(&gradient(pair.j, m_), row(pair.j, m_ + pair.i) + m_, change, n_);
  }

  double slope(Pair pair, const Matrix<double>& gradient) const {
    return gradient(pair.i, m_ + pair.j) + gradient(pair.j, m_ + pair.i);
  }

  Vector<double> descend(const Vector<double>& start, Matrix<double> gradient) const {
    Vector<double> couplings = start;
    double enough = 0;
    for (int round = 0; round < kMostInnerRounds; ++round) {
      double longest = 0;
      for (Index p = 0; p < couplings.size(); ++p) {
        const double pull = couplings[p] * (diagonal_[p] - plan_.l2) - slope(pairs_[p], gradient);
        if (couplings[p] == 0 && std::abs(pull) <= plan_.l1) continue;
        const double best = (pull - std::clamp(pull, -plan_.l1, plan_.l1)) / diagonal_[p];
        move(pairs_[p], best - couplings[p], gradient);
        longest = std::max(longest, std::abs(best - couplings[p]));
        couplings[p] = best;
      }
      if (round == 0) enough = kInnerTolerance * std::max(longest, plan_.tol);
      if (longest <= enough) break;
      if (n_ > 50) execution_.poll_if_due();
    }
    return couplings - start;
  }

  Vector<double> conjugate_gradients(const Vector<double>& start,
                                     const Matrix<double>& gradient) const {
    const auto slopes = [&](const Matrix<double>& own, const Vector<double>& couplings) {
      Vector<double> whole = plan_.l2 * couplings;
      for (Index p = 0; p < whole.size(); ++p) whole[p] += slope(pairs_[p], own);
      return whole;
    };
    Vector<double> changes = Vector<double>::Zero(start.size()),
                   residual = -slopes(gradient, start);
    Vector<double> direction = residual.cwiseQuotient(diagonal_);
    Matrix<double> moved(n_, m_ + n_);
    double size = residual.dot(direction);
    // Without a ridge, a direction of almost no curvature must be found too.
    const double factor = plan_.l2 > 0 ? kInnerTolerance : 1e-6;
    const double enough = factor * factor * size;
    for (int round = 0; round < kMostInnerRounds && size > enough; ++round) {
      moved.setZero();
      for (Index p = 0; p < direction.size(); ++p) move(pairs_[p], direction[p], moved);
      const Vector<double> curved = slopes(moved, direction);
      const double curvature = curved.dot(direction);
      if (!(curvature > 1e-14 * direction.cwiseAbs2().dot(diagonal_))) break;
      changes += size / curvature * direction;
      residual -= size / curvature * curved;
      const double last_size =
          std::exchange(size, residual.cwiseAbs2().cwiseQuotient(diagonal_).sum());
      direction = residual.cwiseQuotient(diagonal_) + size / last_size * direction;
      if (n_ > 50) execution_.poll_if_due();
    }
    return changes;
  }

  const NewtonPlan& plan_;
  const Execution& execution_;
  Index n_, m_;
  std::vector<std::vector<Index>> levels_;  // for each item, those whose thresholds move
  std::vector<Pair> pairs_;                 // those whose couplings move
  Matrix<double> curvature_;
  Vector<double> diagonal_;  // the curvature of each pair's penalised loss
};

Model moved(const Model& model, const Matrix<double>& step, double share) {
  return {model.thresholds + share * step.leftCols(model.n_levels()),
          model.couplings + share * step.rightCols(model.n_items())};
}

}  // namespace

Solution minimise(const Expand& expand, Model start, double total, const NewtonPlan& plan,
                  const Execution& execution) {
  const Index n = start.n_items(), m = start.n_levels(), size = m + n;
  require(plan.support.size() == 0 || (plan.support.rows() == n && plan.support.cols() == n),
          "the support must have one entry for each pair of items");
  Solution found;
  Model& model = found.model = std::move(start);
  const auto measure = [&](const Model& at, bool with_curvature) {
    Expansion point = expand(at, with_curvature);
    require(point.gradient.rows() == n && point.gradient.cols() == size &&
                point.curvature.size() == with_curvature * n * size * size,
            "an expansion must match the model");
    ++found.n_evaluations;
    return point;
  };
  const auto penalty = [&](const Model& at) {
    return plan.l2 / 4 * at.couplings.squaredNorm() + plan.l1 / 2 * at.couplings.lpNorm<1>();
  };

  Expansion point = measure(model, true);
  Quadratic quadratic(model, plan, execution);
  found.drifts.setZero(n);
  const double least_gain = plan.tol * plan.tol * total * n * size;
  double last_length = HUGE_VAL;
  for (; found.stop == Stop::kMaxIter && found.n_iter < plan.max_iter; ++found.n_iter) {
    const bool is_fresh = point.curvature.size() > 0;
    if (is_fresh) quadratic.set_curvature(std::exchange(point.curvature, {}));
    const Matrix<double> step = quadratic.step(model, point.gradient);
    const double length = step.lpNorm<Eigen::Infinity>();
    const double slope = point.gradient.cwiseProduct(step).sum();
    const double gain = penalty(model) - penalty(moved(model, step, 1)) - slope;
    found.drifts = step.rightCols(n).cwiseAbs().rowwise().maxCoeff();

    if (length <= plan.tol || (length < kShortStep && gain <= least_gain)) {
      model = moved(model, step, 1);
      point.loss += slope + gain / 2;  // as the quadratic model has it
      found.stop = Stop::kStep;
    } else if (is_fresh && length > kLongStep && gain < kNoGain * total) {
      found.stop = plan.l1 == 0 && plan.l2 == 0 ? Stop::kUnbounded : Stop::kStep;
    } else {
      found.stop = Stop::kNoProgress;
      // A threshold may have to balance a coupling at the far ends of two scales.
      const double reach = std::max(found.drifts.maxCoeff(), 4 * length / (m * m));
      const bool is_slow = length > last_length / 3 || length > 0.7;
      const double cost = point.loss + penalty(model), rounding = 1e-13 * (total * n + cost);
      for (double share = std::min(1.0, kLongestStep / reach); share * length > 1e-12;
           share *= 0.4) {
        Model trial = moved(model, step, share);
        Expansion there = measure(trial, is_slow);
        if (there.loss + penalty(trial) > cost - 0.1 * share * gain + rounding) continue;
        model = std::move(trial);
        point = std::move(there);
        found.stop = Stop::kMaxIter;  // Nothing else has ended the run yet.
        break;
      }
    }
    last_length = length;
  }
  found.loss = point.loss;
  return found;
}

}  // namespace shoal::mrf::ordinal
