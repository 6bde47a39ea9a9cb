#include "shoal/boltzmann/machine.h"

#include <cmath>

namespace shoal::boltzmann {

Units::Units(MatrixView<double> biases, const Eigen::RowVectorXd& totals, Coding coding_,
             double temperature)
    : coding(coding_), fields(biases) {
  require(biases.cols() == totals.size(), "biases must have one column for each unit");
  require(temperature > 0, "temperature must be positive");
  offsets.setZero(fields.rows());
  if (coding == Coding::kSpin) {  // s = 2x - 1
    offsets = (totals.sum() / 2 - fields.rowwise().sum().array()) / temperature;
    fields = 2 * (fields.rowwise() - totals);
  }
  fields /= temperature;
}

// Eigen's order of summing depends on the address, so it sums aligned copies, and not the views.
Machine::Machine(MatrixView<double> weights, MatrixView<double> biases, Coding coding_,
                 double temperature)
    : Machine(Matrix<double>(weights), temperature, biases, coding_) {}

Machine::Machine(Matrix<double>&& weights, double temperature, MatrixView<double> biases,
                 Coding coding_)
    : Units(biases, weights.rowwise().sum(), coding_, temperature), couplings(std::move(weights)) {
  require(couplings.rows() == couplings.cols(), "weights must be square");
  couplings = couplings * coupling_per_weight() / temperature;
}

Moments::Moments(const Units& machine, bool with_pairs) {
  const Index n = machine.n_units();
  means.setZero(machine.n_patterns(), n);
  pairs.setZero(machine.n_patterns(), with_pairs ? n * n : 0);
  status.setZero(machine.n_patterns());
  log_partitions.setConstant(machine.n_patterns(), NAN);
}

void Moments::finish(Index pattern, Coding coding) {
  auto m = means.row(pattern);
  const bool spin = coding == Coding::kSpin;
  if (has_pairs()) {
    auto p = pairs_of(pattern);
    for (Index i = 0; i < m.size(); ++i) {
      p(i, i) = spin ? 1 : m[i];
      for (Index j = 0; j < i; ++j) {
        p(j, i) = p(i, j) = spin ? 4 * p(i, j) - 2 * (m[i] + m[j]) + 1 : p(i, j);
      }
    }
  }
  if (spin) m = 2 * m.array() - 1;
}

}  // namespace shoal::boltzmann
