// The chain for any `Problem`. Its moves keep the groups. Any other hard constraint has a weight on
// its violation, which rises while it is broken, and falls while none is.
#pragma once

#include <memory>

#include "shoal/annealing/constrained/chain.h"
#include "shoal/annealing/constrained/problem.h"

namespace shoal::annealing::constrained {

std::unique_ptr<Chain> weighted_chain(std::shared_ptr<const Problem> problem,
                                      Xoshiro<uint32_t> random);

}  // namespace shoal::annealing::constrained
