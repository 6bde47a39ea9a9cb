#include "shoal/boltzmann/tally.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace shoal::boltzmann {
namespace {

constexpr Index kMostWords = 72;  // not a power of two, whose rows would share cache sets

Index n_pairs(Index n) { return n * (n - 1) / 2; }

// Whether the chains' means of one unit vary more than those of mixed chains would.
bool chains_disagree(double mean, double mean_square, Index n_chains, Index n_draws) {
  if (n_chains < 2) return false;
  const double between = mean_square - mean * mean, total = mean * (1 - mean);
  // Independent draws give between = total / n_draws, give or take a chi-square's spread.
  const double chance = (1 + 8 / std::sqrt(n_chains - 1.0)) / n_draws;
  return between > (0.1 + chance) * total;
}

}  // namespace

Tally::Tally(const Units& machine, bool with_pairs)
    : machine_(machine),
      on_(machine.fields.size()),
      squares_(machine.fields.size()),
      both_(with_pairs ? machine.n_patterns() * n_pairs(machine.n_units()) : 0),
      with_pairs_(with_pairs) {}

void Tally::add_chain(Index pattern, const uint32_t* counts) {
  const Index n = machine_.n_units();
  for (Index i = 0; i < n; ++i) {
    on_[pattern * n + i] += counts[i];
    squares_[pattern * n + i] += uint64_t{counts[i]} * counts[i];
  }
}

Moments Tally::moments(Index n_chains, Index n_draws) const {
  Moments result(machine_, with_pairs_);
  const Index n = machine_.n_units();
  const double n_samples = 1.0 * n_chains * n_draws;
  auto both = both_.begin();
  for (Index pattern = 0; pattern < machine_.n_patterns(); ++pattern) {
    for (Index i = 0; i < n; ++i) {
      const double mean = result.means(pattern, i) = on_[pattern * n + i] / n_samples;
      const double mean_square = squares_[pattern * n + i] / (n_samples * n_draws);
      if (chains_disagree(mean, mean_square, n_chains, n_draws)) {
        result.status[pattern] = static_cast<uint8_t>(Status::kNotMixed);
      }
      for (Index j = 0; with_pairs_ && j < i; ++j) {
        result.pairs_of(pattern)(i, j) = *both++ / n_samples;
      }
    }
    result.finish(pattern, machine_.coding);
  }
  return result;
}

PairCounter::PairCounter(Tally& tally, Index pattern, Index n_draws)
    : tally_(tally),
      pattern_(pattern),
      n_words_(std::min(kMostWords, ceil_div(n_draws, 64))),
      recent_(tally.machine_.n_units()),
      words_(recent_.size() * n_words_) {}

void PairCounter::add(const uint8_t* on, Worker& worker) {
  uint8_t* recent = recent_.data();
  for (Index i = 0, n = std::ssize(recent_); i < n; ++i) recent[i] += recent[i] + on[i];
  if (++n_pending_ % 8 == 0) pack();
  if (n_pending_ == 64 * n_words_) flush(worker);
}

void PairCounter::pack() {
  uint8_t* recent = recent_.data();
  uint8_t* bytes = reinterpret_cast<uint8_t*>(words_.data()) + (n_pending_ - 1) / 8;
  const Index n = std::ssize(recent_), stride = 8 * n_words_;
  for (Index i = 0; i < n; ++i) bytes[i * stride] = recent[i];
  std::fill_n(recent, n, 0);
}

void PairCounter::flush(Worker& worker) {
  if (n_pending_ == 0) return;
  if (n_pending_ % 8 != 0) pack();
  const Index n = std::ssize(recent_), n_used = ceil_div(n_pending_, 64);
  auto both = tally_.both_.begin() + pattern_ * n_pairs(n);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i; ++j) {
      const uint64_t *a = &words_[i * n_words_], *b = &words_[j * n_words_];
      uint64_t count = 0;
#pragma GCC unroll 8
      for (Index w = 0; w < n_used; ++w) count += std::popcount(a[w] & b[w]);
      *both++ += count;
    }
    worker.checkpoint(i * (n_used + 20.0));
  }
  std::fill(words_.begin(), words_.end(), 0);
  n_pending_ = 0;
}

}  // namespace shoal::boltzmann
