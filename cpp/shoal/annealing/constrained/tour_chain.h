// The chain for a shortest closed tour. A move reverses a stretch of it, or swaps two stretches.
#pragma once

#include <memory>

#include "shoal/annealing/constrained/chain.h"

namespace shoal::annealing::constrained {

// Its state is the cities in order. `distances` is square, and from a row's city to a column's.
std::unique_ptr<Chain> tour_chain(std::shared_ptr<const Matrix<double>> distances,
                                  Xoshiro<uint32_t> random);

}  // namespace shoal::annealing::constrained
