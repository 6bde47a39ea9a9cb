#include "shoal/mrf/ordinal/chains.h"

#include <algorithm>
#include <cmath>

#include "shoal/mrf/draw_level.h"
#include "shoal/random.h"

namespace shoal::mrf::ordinal {
namespace {

constexpr Index kChainsPerTask = 8;

double run_chain(const Model& model, const Scores& scores, const Path& path, const int8_t* row,
                 int8_t* state, Xoshiro<uint32_t> random, Worker& worker) {
  const Index n = model.n_items(), m = model.n_levels();
  Vector<double> values(n);
  for (Index i = 0; i < n; ++i) values[i] = scores.of(i, state[i]);
  double slope = 0;  // of the log weight, by beta
  for (Index i = 0; i < n; ++i) {
    slope += model.thresholds(i, state[i]) + values[i] * model.couplings.row(i).dot(values) / 2;
    if (row[i] == kMissing) slope -= path.base(i, state[i]);
  }
  double previous = 0, log_weight = 0, logs[round_up(kMostLevels, 8)], gains[kMostLevels];
  std::fill(std::begin(logs), std::end(logs), -HUGE_VAL);
  for (const double beta : path.betas) {
    log_weight += (beta - previous) * slope;
    previous = beta;
    for (Index i = 0; i < n; ++i) {
      if (row[i] != kMissing) continue;
      const double rest = model.couplings.row(i).dot(values);
      for (Index k = 0; k < m; ++k) {
        gains[k] = model.thresholds(i, k) - path.base(i, k) + scores.of(i, k) * rest;
        logs[k] = path.base(i, k) + beta * gains[k];
      }
      const int8_t level = draw_level(logs, m, random.next());
      slope += gains[level] - gains[state[i]];
      values[i] = scores.of(i, state[i] = level);
    }
    worker.checkpoint(n * (100.0 + n / 4));
  }
  return log_weight;
}

}  // namespace

Vector<double> anneal(const Model& model, const Scores& scores, const Path& path,
                      MatrixView<int8_t> rows, Eigen::Ref<Matrix<int8_t>> states,
                      const Execution& execution) {
  model.check(scores);
  model.check(rows);
  model.check(states);
  require(path.base.rows() == model.n_items() && path.base.cols() == model.n_levels(),
          "a path needs a base for each threshold");
  require(rows.rows() > 0 && states.rows() % rows.rows() == 0 && (states.array() >= 0).all(),
          "states must hold equally many complete chains for each row");
  const Index n_chains = states.rows() / rows.rows();
  Vector<double> log_weights(states.rows());
  const double n_updates = 1.0 * (rows.array() == kMissing).count() * n_chains * path.betas.size();
  Team team(execution, ceil_div(states.rows(), kChainsPerTask),
            n_updates * (100 + rows.cols() / 4));
  team.for_each([&](Index task, Worker& worker) {
    const Index end = std::min(states.rows(), (task + 1) * kChainsPerTask);
    for (Index c = task * kChainsPerTask; c < end; ++c) {
      log_weights[c] = run_chain(model, scores, path, rows.row(c / n_chains).data(),
                                 states.row(c).data(), random_stream(path.seed, c), worker);
    }
  });
  return log_weights;
}

}  // namespace shoal::mrf::ordinal
