// A machine whose couplings are kept as each unit's list of neighbours. See ../machine.h.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "shoal/boltzmann/machine.h"

namespace shoal::boltzmann {

// The arrays of a SciPy CSR matrix, which must be symmetric with nothing on its diagonal.
struct SparseWeights {
  VectorView<int64_t> starts;
  VectorView<int32_t> columns;
  VectorView<double> values;
};

struct SparseMachine : Units {
  struct Edge {
    int32_t other;
    double coupling;
  };

  // Throws std::invalid_argument if the arrays do not describe a square matrix.
  SparseMachine(const SparseWeights& weights, MatrixView<double> biases, Coding coding,
                double temperature);

  std::span<const Edge> edges_of(Index unit) const {
    return {edges.data() + starts[unit], edges.data() + starts[unit + 1]};
  }

  // For one batch of chains, in any of the kernels.
  double cycles_per_sweep() const { return 20.0 * n_units() + 2.0 * edges.size(); }

  // The largest step of which every coupling is a whole multiple, and `with_fields` also every
  // field of the first pattern. It is 0 if the largest of them would be more than `most_steps`
  // steps.
  double common_step(bool with_fields, int most_steps) const;

  std::vector<Index> starts;  // of each unit's edges, and then the end of the last one's
  std::vector<Edge> edges;
};

}  // namespace shoal::boltzmann
