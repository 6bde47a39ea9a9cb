// The sparse Gibbs kernel for any couplings: 16 chains in float lanes. See ../chain.h for the rule.
#pragma once

#include "shoal/boltzmann/chain.h"
#include "shoal/boltzmann/sparse/lanes.h"

namespace shoal::boltzmann {

class RealSweep {
  using Floats = Lanes<float>;

 public:
  static constexpr Index kChains = Floats::kChains;

  struct Tables {
    explicit Tables(const SparseMachine& machine);

    const SparseMachine& machine;
    Floats::Graph graph;
    std::vector<float> margins;  // for each unit, how far float arithmetic can be off
  };

  // Takes from 1 to kChains chains.
  RealSweep(const Tables& tables, std::span<const Chain> chains);

  void sweep();
  // Writes a chain's 0/1 states.
  void read(Index chain, uint8_t* on);

 private:
  bool turns_on(Index unit, Index chain, uint32_t bits) const;

  const Tables& tables_;
  Index patterns_[kChains];
  Xoshiro<simd::Vec<uint32_t>> random_[Floats::kVectors];
  simd::Buffer<Floats::Line> states_;
  // If all the chains have one pattern, a unit needs just one field.
  std::vector<float> shared_fields_;
  simd::Buffer<Floats::Line> own_fields_;
  Floats::Snapshot snapshot_;
  bool has_moved_ = true;
};

}  // namespace shoal::boltzmann
