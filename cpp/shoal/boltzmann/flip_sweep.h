// The sweep kernel for few chains and for cold machines: one chain, with units across the lanes.
//
// The chain keeps every unit's field as an integer and adds a row of couplings when a unit flips,
// so the cost follows the flip rate and nothing drifts. See chain.h for the rule.
#pragma once

#include <span>

#include "shoal/boltzmann/chain.h"
#include "shoal/parallel.h"
#include "shoal/simd.h"

namespace shoal::boltzmann {

class FlipSweep {
 public:
  static constexpr Index kChains = 1;

  // The couplings as 16-bit integers: 2 n^2 bytes, shared by all chains.
  struct Tables {
    Tables(const Machine& machine, const Execution& execution);

    const Machine& machine;
    Index stride;                     // the units, rounded up to whole vectors
    simd::Buffer<int16_t> couplings;  // row j: what unit j adds to each field
    simd::Buffer<float> scales;
    std::vector<Quantisation> units;
  };

  static double cycles_per_sweep(Index n_units, double flip_rate);

  FlipSweep(const Tables& tables, std::span<const Chain> chains);

  void sweep();
  // Writes the chain's 0/1 states.
  void read(Index chain, uint8_t* on) const;
  Index n_flips() const { return n_flips_; }

 private:
  void flip(Index unit);

  const Tables& tables_;
  Index pattern_;
  Xoshiro<uint32_t> random_;
  Index n_flips_ = 0;
  std::vector<uint8_t> on_;
  simd::Buffer<int32_t> sums_;
  simd::Buffer<uint32_t> bits_;
  simd::Buffer<float> signs_, biases_, margins_;
  simd::Buffer<float> rests_;  // each bias less its random threshold, in this sweep
};

}  // namespace shoal::boltzmann
