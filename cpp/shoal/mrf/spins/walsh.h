// The exact moments of every set of up to four units, by a pruned Walsh-Hadamard transform.
//
// The transform of all 2^n probabilities holds the moment of every set of units. This one runs
// depth first, and drops each coefficient as soon as its set is too large. It therefore takes
// O(2^n) time, not O(n 2^n), and never stores the probabilities.
#pragma once

#include <cstdint>
#include <vector>

#include "shoal/mrf/spins/spins.h"
#include "shoal/parallel.h"

namespace shoal::mrf {

inline constexpr int kMostUnits = 30;
inline constexpr int kHighestOrder = 4;

class Spectrum {
 public:
  // Sets have at most `order` units. Throws std::invalid_argument past either limit above.
  Spectrum(const Model& model, int order, const Execution& execution);
  // The same, to the last bit, inside another loop's task.
  Spectrum(const Model& model, int order, Worker& worker);

  double log_partition() const { return log_partition_; }
  // The mean product of the units whose bits are set.
  double moment(uint32_t set) const;

  static double cycles(Index n_units) { return 300 + std::ldexp(4.0, static_cast<int>(n_units)); }

 private:
  template <class ForEach>
  void compute(const Model& model, int order, const ForEach& for_each);

  int n_units_;
  double log_partition_;
  std::vector<double> moments_;
};

}  // namespace shoal::mrf
