// The sparse Gibbs kernel for small whole couplings: 64 chains in byte lanes.
//
// A unit's sum of couplings then has at most 16 values, and a table gives each one's probability.
// Sixteen random bits are compared with its first sixteen. Only if they tie are 32 more drawn, so
// the samples are exact, though not the ones that the rule in ../chain.h gives.
#pragma once

#include <optional>

#include "shoal/boltzmann/chain.h"
#include "shoal/boltzmann/sparse/lanes.h"

namespace shoal::boltzmann {

class ByteSweep {
  using Bytes = Lanes<int8_t>;

 public:
  static constexpr Index kChains = Bytes::kChains;

  struct Tables {
    // The first and the second byte of each sum's probability, less 128 so that they compare
    // signed.
    struct Chances {
      int8_t high[16], low[16];
    };

    // Nothing if some unit's sum has too many values. The machine must have one pattern.
    static std::optional<Tables> of(const SparseMachine& machine);

    // The probability that a unit is on, times 2^16. `place` counts steps from its lowest sum.
    double scaled_chance(Index unit, int place) const;

    const SparseMachine& machine;
    double step;
    Bytes::Graph graph;
    std::vector<int8_t> bases;  // for each unit, the place of a sum of 0
    std::vector<Chances> chances;
  };

  // Takes from 1 to kChains chains.
  ByteSweep(const Tables& tables, std::span<const Chain> chains);

  void sweep();
  // Writes a chain's 0/1 states.
  void read(Index chain, uint8_t* on);

 private:
  bool wins_tie(Index unit, int place);

  const Tables& tables_;
  Xoshiro<simd::Vec<uint32_t>> random_[Bytes::kVectors];  // Four chains share each lane's stream.
  Xoshiro<uint32_t> tie_breaker_;
  simd::Buffer<Bytes::Line> states_;
  Bytes::Snapshot snapshot_;
  bool has_moved_ = true;
};

}  // namespace shoal::boltzmann
