#include "shoal/boltzmann/triangle.h"

#include <algorithm>
#include <cmath>

#include "shoal/large_product.h"
#include "shoal/simd.h"

namespace shoal::boltzmann {
namespace {

constexpr Index kRowsPerTask = 64;
// All that underflows sums to far less than this.
constexpr double kLeastTotal = 1e-250;

Matrix<double> all_states(Index n) {
  return Matrix<double>::NullaryExpr(Index{1} << n, n,
                                     [](Index state, Index i) { return 1.0 * (state >> i & 1); });
}

}  // namespace

std::optional<double> log_partition_by_product(const Machine& machine, Index pattern,
                                               const Execution& execution) {
  const Index n = machine.n_units();
  double log_scale = 0;
  // States of group g by states of group h, with the former's own energy.
  const auto factor = [&](Index g, Index h) {
    const Index a = n * g / 3, n_a = n * (g + 1) / 3 - a, b = n * h / 3, n_b = n * (h + 1) / 3 - b;
    const Matrix<double> rows = all_states(n_a), columns = all_states(n_b).transpose();
    Matrix<double> own = large_product(rows, machine.couplings.block(a, a, n_a, n_a)) / 2;
    own.rowwise() += machine.fields.row(pattern).segment(a, n_a);
    Matrix<double> logs =
        large_product(large_product(rows, machine.couplings.block(a, b, n_a, n_b)), columns);
    logs.colwise() += Vector<double>(own.cwiseProduct(rows).rowwise().sum());
    const double peak = logs.maxCoeff();
    log_scale += peak;
    logs.array() = (logs.array() - peak).exp();
    return logs;
  };
  const Matrix<double> first = factor(0, 1), second = factor(1, 2), third = factor(2, 0);

  Vector<double> parts(ceil_div(first.rows(), kRowsPerTask));
  Team team(execution, parts.size(), first.rows() * second.size() / 8.0);
  team.for_each([&](Index task, Worker& worker) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    const Index start = task * kRowsPerTask, count = std::min(kRowsPerTask, first.rows() - start);
    const Matrix<double> product = large_product(first.middleRows(start, count), second);
    parts[task] = product.cwiseProduct(third.middleCols(start, count).transpose()).sum();
    worker.checkpoint(count * second.size() / 8.0);
  });
  if (parts.sum() < kLeastTotal) return {};
  return log_scale + std::log(parts.sum());
}

}  // namespace shoal::boltzmann
