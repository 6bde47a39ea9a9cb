// The free units of a Boltzmann machine under a batch of clamped patterns, and their moments.
#pragma once

#include <cstdint>

#include "shoal/types.h"

namespace shoal::boltzmann {

enum class Coding { kBinary, kSpin };  // 0/1 or -1/+1

// P(s) is proportional to exp((s'Ws / 2 + b.s) / T). Clamped units only add to the free units'
// biases, so each clamped pattern is one row of biases.
//
// Whatever the coding and temperature, the kernels see one form: units x in {0, 1} with
// log P(x) = x'(couplings)x / 2 + fields.x + offset - log Z.
//
// This is the part that does not depend on how the couplings are stored.
struct Units {
  Index n_units() const { return fields.cols(); }
  Index n_patterns() const { return fields.rows(); }

  Coding coding;
  Matrix<double> fields;
  Vector<double> offsets;

 protected:
  // `biases` is patterns by units, and `totals` has the sum of each unit's weights. Throws
  // std::invalid_argument if the shapes disagree or the temperature is not positive.
  Units(MatrixView<double> biases, const Eigen::RowVectorXd& totals, Coding coding,
        double temperature);

  double coupling_per_weight() const { return coding == Coding::kSpin ? 4 : 1; }
};

struct Machine : Units {
  // `weights` is symmetric with a zero diagonal.
  Machine(MatrixView<double> weights, MatrixView<double> biases, Coding coding, double temperature);

  Matrix<double> couplings;

 private:
  Machine(Matrix<double>&& weights, double temperature, MatrixView<double> biases, Coding coding);
};

enum class Status : uint8_t {
  kConverged,
  kNotConverged,  // The iteration ran out of sweeps.
  kSingular,      // The response is singular or indefinite; the pairs are left uncorrected.
  kImpossible,    // Some pair of units was given a probability outside [0, 1].
  kNotMixed,      // Gibbs chains disagree with each other.
};

// One row for each pattern, in the machine's coding.
struct Moments {
  // Zeros. Without pairs, that matrix has no columns.
  Moments(const Units& machine, bool with_pairs);

  bool has_pairs() const { return pairs.cols() > 0; }
  Eigen::Map<Matrix<double>> pairs_of(Index pattern) {
    return {pairs.row(pattern).data(), means.cols(), means.cols()};
  }

  // Completes a pattern, given its 0/1 means and the strict lower triangle of its 0/1 pairs.
  void finish(Index pattern, Coding coding);

  Matrix<double> means;
  Matrix<double> pairs;  // <s_i s_j>, flattened
  Vector<uint8_t> status;
  Vector<double> log_partitions;  // log Z, or the method's estimate of it; NaN from Gibbs sampling
};

}  // namespace shoal::boltzmann
