// log Z as a matrix product, for one multiply-add a state in place of one exponential.
//
// Cut the units into three groups. A state's weight is then a product of three factors, each of
// which involves two groups, so Z is the trace of the product of three matrices.
#pragma once

#include <optional>

#include "shoal/boltzmann/machine.h"
#include "shoal/parallel.h"

namespace shoal::boltzmann {

// Without the pattern's offset. Empty if the machine is so cold that the factors underflow.
std::optional<double> log_partition_by_product(const Machine& machine, Index pattern,
                                               const Execution& execution);

}  // namespace shoal::boltzmann
