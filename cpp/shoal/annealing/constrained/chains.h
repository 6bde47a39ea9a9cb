// Independent chains for one problem, which run side by side. No result depends on the threads.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "shoal/annealing/constrained/problem.h"
#include "shoal/parallel.h"

namespace shoal::annealing::constrained {

// The temperature and the weights change between batches of so many moves.
inline constexpr Index kBatchMoves = 256;

class Chain;

class Chains {
 public:
  Chains(Problem problem, uint64_t seed);
  // For a tour. See tour_chain.h.
  Chains(Matrix<double> distances, uint64_t seed);
  ~Chains();

  // Replaces all the chains, with one for each row. Each new chain gets the next random stream.
  void start(MatrixView<double> states, VectorView<double> warmths);
  // Each chain has its own acceptance. The other parts of the stage are shared.
  void run(Index n_batches, VectorView<double> acceptances, double agility, double weight_rate,
           const Execution& execution);

  // A row for each chain: its best state, and that one's `Score`.
  Matrix<double> states() const;
  Matrix<double> scores() const;

 private:
  std::function<std::unique_ptr<Chain>(uint64_t stream)> make_;
  Index width_;
  uint64_t n_streams_ = 0;
  std::vector<std::unique_ptr<Chain>> chains_;
};

}  // namespace shoal::annealing::constrained
