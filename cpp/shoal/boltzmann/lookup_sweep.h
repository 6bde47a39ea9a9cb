// The sweep kernel for many chains: 32 at once, across the lanes.
//
// Three units have eight states, so their summed couplings to another unit fit a table of eight
// 16-bit entries. One byte shuffle reads that table for a whole vector of chains, which does the
// work of six float multiply-add instructions. See chain.h for the rule.
#pragma once

#include <span>

#include "shoal/boltzmann/chain.h"
#include "shoal/parallel.h"
#include "shoal/simd.h"

namespace shoal::boltzmann {

class LookupSweep {
 public:
  static constexpr Index kChains = 32;
  static constexpr int kGroup = 3;  // units that one table covers
  static constexpr int kBlock = 6;  // units whose fields are summed together

  // 16 n^2 / 3 bytes, shared by all chains.
  struct Tables {
    Tables(const Machine& machine, const Execution& execution);

    const Machine& machine;
    Index n_blocks, n_groups;
    // [block][group][unit of the block][state of the group]. Couplings to earlier units of the
    // same block are left out, because those units change while the block is updated.
    simd::Buffer<uint16_t> entries;
    std::vector<float> inner;  // those couplings: [unit][earlier unit of its block]
    std::vector<float> scales;
    std::vector<Quantisation> units;
  };

  static double cycles_per_sweep(Index n_units);

  // Takes from 1 to kChains chains.
  LookupSweep(const Tables& tables, std::span<const Chain> chains);

  void sweep();
  // Writes a chain's 0/1 states.
  void read(Index chain, uint8_t* on) const;

 private:
  static constexpr int kLanes = simd::kLanes<float>;
  static constexpr int kVectors = kChains / kLanes;
  // One value for each unit of a block and each chain.
  template <class T>
  using PerBlock = simd::Vec<T>[kBlock][kVectors];

  void sum_block(Index block, PerBlock<uint32_t>& sums) const;
  void draw_block(Index block, const PerBlock<uint32_t>& sums, PerBlock<uint32_t>& bits,
                  PerBlock<float>& leads);
  void decide_block(Index block, const PerBlock<uint32_t>& bits, const PerBlock<float>& leads);
  int settle(Index block, int lane, const PerBlock<uint32_t>& bits, const PerBlock<float>& leads);

  const Tables& tables_;
  Index n_chains_;
  // Chains are in order across 16-bit lanes. Across 32-bit lanes, each vector of those has become
  // two: its even chains and its odd chains.
  Xoshiro<simd::Vec<uint32_t>> random_[kVectors];
  Index patterns_[kChains];
  simd::Buffer<uint16_t> keys_;  // [group][chain]: the state, as simd::lookup's keys
  simd::Buffer<float> biases_;   // [unit][32-bit lane]
  std::vector<float> margins_;
};

}  // namespace shoal::boltzmann
