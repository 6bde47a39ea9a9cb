#include "shoal/mrf/mixed/gibbs.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "shoal/mrf/draw_level.h"
#include "shoal/random.h"

namespace shoal::mrf::mixed {
namespace {

constexpr Index kRowsPerTask = 64;

// Box and Muller's method.
double normal(Xoshiro<uint32_t>& random) {
  const double radius = std::sqrt(-2 * std::log((random.next() + 0.5) * 0x1p-32));
  return radius * std::cos(random.next() * (0x1p-31 * std::numbers::pi));
}

void set_statistics(const Layout& layout, const Column& column, double code,
                    Vector<double>& statistics) {
  for (Index a = column.first; a < column.first + column.width; ++a) {
    statistics[a] = column.is_continuous() ? code : layout.scores(a, Index(code) - 1);
  }
}

double draw(const Layout& layout, const Model& model, Index node, const Vector<double>& statistics,
            Xoshiro<uint32_t>& random) {
  const Column& column = layout.columns[node];
  const double* thresholds = &model.thresholds(node, 0);
  if (column.is_continuous()) {
    const double pull = thresholds[0] + model.couplings.row(column.first).dot(statistics);
    return (pull + std::sqrt(thresholds[1]) * normal(random)) / thresholds[1];
  }
  double logs[round_up(kMostLevels, 8)];
  std::fill(std::begin(logs), std::end(logs), -HUGE_VAL);
  std::copy_n(thresholds, column.n_levels, logs);
  for (Index a = column.first; a < column.first + column.width; ++a) {
    const double rest = model.couplings.row(a).dot(statistics);
    for (Index k = 0; k < column.n_levels; ++k) logs[k] += layout.scores(a, k) * rest;
  }
  return 1 + draw_level(logs, column.n_levels, random.next());
}

}  // namespace

void advance(const Layout& layout, const Model& model, MatrixView<double> rows,
             Eigen::Ref<Matrix<double>> states, Index n_sweeps, uint64_t seed,
             const Execution& execution) {
  model.check(layout);
  require(rows.cols() == layout.n_columns() && states.cols() == rows.cols() &&
              states.rows() == rows.rows(),
          "rows and states must have the layout's columns, and one state for each row");
  const double cycles = n_sweeps * layout.n_statistics() * (100.0 + layout.n_statistics() / 4);
  Team team(execution, ceil_div(rows.rows(), kRowsPerTask), rows.rows() * cycles);
  team.for_each([&](Index task, Worker& worker) {
    Vector<double> statistics(layout.n_statistics());
    for (Index r = task * kRowsPerTask; r < std::min(rows.rows(), (task + 1) * kRowsPerTask); ++r) {
      for (Index c = 0; const Column& column : layout.columns) {
        const double code = states(r, c++);
        require(column.is_continuous() || (code >= 1 && code <= column.n_levels),
                "states must hold levels, with none missing");
        set_statistics(layout, column, code, statistics);
      }
      auto random = random_stream(seed, r);
      for (Index sweep = 0; sweep < n_sweeps; ++sweep) {
        for (Index i = 0; i < layout.n_nodes; ++i) {
          if (rows(r, i) != 0) continue;
          states(r, i) = draw(layout, model, i, statistics, random);
          set_statistics(layout, layout.columns[i], states(r, i), statistics);
        }
        worker.checkpoint(cycles / n_sweeps);
      }
    }
  });
}

}  // namespace shoal::mrf::mixed
