#include "shoal/annealing/constrained/chains.h"

#include "shoal/annealing/constrained/tour_chain.h"
#include "shoal/annealing/constrained/weighted_chain.h"

namespace shoal::annealing::constrained {

Chains::Chains(Problem problem, uint64_t seed) : width_(problem.n_variables()) {
  make_ = [own = std::make_shared<const Problem>(std::move(problem)), seed](uint64_t stream) {
    return weighted_chain(own, random_stream(seed, stream));
  };
}

Chains::Chains(Matrix<double> distances, uint64_t seed) : width_(distances.rows()) {
  make_ = [own = std::make_shared<const Matrix<double>>(std::move(distances)),
           seed](uint64_t stream) { return tour_chain(own, random_stream(seed, stream)); };
}

Chains::~Chains() = default;

void Chains::start(MatrixView<double> states, VectorView<double> warmths) {
  require(warmths.size() == states.rows(), "each state needs a warmth");
  chains_.clear();
  for (Index c = 0; c < states.rows(); ++c) {
    auto chain = make_(n_streams_++);
    chain->start(states.row(c), warmths[c]);
    chains_.push_back(std::move(chain));
  }
}

void Chains::run(Index n_batches, VectorView<double> acceptances, double agility,
                 double weight_rate, const Execution& execution) {
  require(acceptances.size() == std::ssize(chains_), "each chain needs an acceptance");
  Team(execution, std::ssize(chains_), 50.0 * kBatchMoves * n_batches * chains_.size())
      .for_each([&](Index c, Worker& worker) {
        chains_[c]->run(n_batches, {acceptances[c], agility, weight_rate}, worker);
      });
}

Matrix<double> Chains::states() const {
  Matrix<double> found(chains_.size(), width_);
  for (Index c = 0; c < found.rows(); ++c) found.row(c) = chains_[c]->best();
  return found;
}

Matrix<double> Chains::scores() const {
  Matrix<double> found(chains_.size(), 2);
  for (Index c = 0; c < found.rows(); ++c) {
    found(c, 0) = double(chains_[c]->best_score().n_broken);
    found(c, 1) = chains_[c]->best_score().objective;
  }
  return found;
}

}  // namespace shoal::annealing::constrained
