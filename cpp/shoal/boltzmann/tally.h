// Moments of Gibbs draws, counted without storing the draws.
//
// All sums are integers, so the order in which threads add them changes nothing.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "shoal/boltzmann/machine.h"
#include "shoal/parallel.h"

namespace shoal::boltzmann {

// The totals of every pattern. Threads may add to them at the same time.
class Tally {
 public:
  Tally(const Units& machine, bool with_pairs);

  // Adds the number of draws in which each unit was on, for one whole chain.
  void add_chain(Index pattern, const uint32_t* counts);

  // Each pattern had `n_chains` chains of `n_draws`. Reports kNotMixed where the chains' means
  // differ by more than chance and a Gelman-Rubin ratio of about 1.05 allow.
  Moments moments(Index n_chains, Index n_draws) const;

 private:
  friend class PairCounter;

  const Units& machine_;
  // For each pattern: by unit, the sum over chains of the counts and of their squares; and the
  // strict lower triangle of the pairs' counts.
  std::vector<std::atomic<uint64_t>> on_, squares_, both_;
  bool with_pairs_;
};

// Packs one thread's draws of one pattern into bits, and counts their pairs 64 draws at a time.
class PairCounter {
 public:
  PairCounter(Tally& tally, Index pattern, Index n_draws);

  void add(const uint8_t* on, Worker& worker);
  // Must follow the last draw.
  void flush(Worker& worker);

 private:
  void pack();

  Tally& tally_;
  Index pattern_, n_words_, n_pending_ = 0;
  std::vector<uint8_t> recent_;  // [unit]: up to eight draws
  std::vector<uint64_t> words_;  // [unit][word]
};

}  // namespace shoal::boltzmann
