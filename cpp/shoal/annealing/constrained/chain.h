// One Metropolis chain of a constrained search, and the temperature that it steers itself by.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <compare>
#include <cstdint>

#include "shoal/annealing/constrained/chains.h"
#include "shoal/random.h"

namespace shoal::annealing::constrained {

inline int32_t draw_below(Xoshiro<uint32_t>& random, int32_t end) {
  return int32_t(uint64_t(random.next()) * uint32_t(end) >> 32);
}

// How a chain is to run for a while.
struct Stage {
  double acceptance;   // the share of the uphill moves to take. At 0, it takes none.
  double agility;      // how far one move too many, or too few, changes the log temperature
  double weight_rate;  // the same for a constraint's log weight, after each batch
};

class Thermostat {
 public:
  void reset(double temperature) { first_ = temperature_ = temperature; }

  void start_batch(const Stage& stage) {
    const double excess = stage.acceptance * n_uphill_ - n_taken_;
    temperature_ *= std::exp(std::clamp(stage.agility * excess, -0.1, 0.1));
    temperature_ = std::clamp(temperature_, 1e-15 * first_, 1e15 * first_);
    scale_ = stage.acceptance > 0 ? temperature_ * (0.693147 * 0x1p-23) : 0;
    n_uphill_ = n_taken_ = 0;
  }

  // The largest rise to take. A float's bits are a piecewise linear logarithm, which is enough.
  double allowance(uint32_t bits) const {
    return scale_ * (0x4f000000 - std::bit_cast<int32_t>(float(int32_t(bits >> 1 | 1))));
  }

  void count(double rise, bool is_taken) {
    const bool is_uphill = rise > 1e-9 * first_;
    n_uphill_ += is_uphill;
    n_taken_ += is_uphill & is_taken;
  }

 private:
  double first_ = 1, temperature_ = 1, scale_ = 0;
  int n_uphill_ = 0, n_taken_ = 0;
};

// A state is better if it breaks fewer hard constraints, and then if its objective is lower.
struct Score {
  auto operator<=>(const Score&) const = default;

  Index n_broken;
  double objective;
};

class Chain {
 public:
  virtual ~Chain() = default;

  // `warmth` is the first temperature, as a share of a usual move's change in the objective. Throws
  // std::invalid_argument if the state is out of bounds, or breaks a group.
  virtual void start(VectorView<double> state, double warmth) = 0;
  virtual void run(Index n_batches, const Stage& stage, Worker& worker) = 0;

  // Since `start`, whose state counts too.
  virtual Vector<double> best() const = 0;
  Score best_score() const { return best_score_; }

 protected:
  explicit Chain(Xoshiro<uint32_t> random) : random_(random) {}

  int32_t below(int32_t end) { return draw_below(random_, end); }

  Xoshiro<uint32_t> random_;
  Thermostat thermostat_;
  Score best_score_{};
};

}  // namespace shoal::annealing::constrained
