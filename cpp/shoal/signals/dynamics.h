// The model of model.h in state-space form, with a setting of the parameters in each vector lane.
#pragma once

#include "shoal/signals/model.h"
#include "shoal/simd.h"

namespace shoal::signals {

using Lanes = simd::Vec<double>;
using LaneVector = simd::Buffer<Lanes>;
inline constexpr int kLanes = simd::kLanes<double>;

// What an Ornstein-Uhlenbeck process keeps of its value over a step, and the share of its variance
// that is new.
struct Decay {
  Lanes kept, renewed;
};

// What happens to the state from one time to the next.
struct Step {
  simd::Buffer<Decay> cycles;
  Decay short_noise, slope;
  Lanes slope_to_level;
  Lanes level_variance, level_slope_covariance;  // of what is new
};

class Dynamics {
 public:
  // The series and the model must outlive this. Lanes past the last row repeat that row.
  Dynamics(const Series& series, const Model& model, MatrixView<double> parameters);

  // The first state of a cycle's harmonics, and the one after their last.
  std::pair<Index, Index> drifting_states(size_t cycle) const {
    return {cycles_[cycle].first, cycles_[cycle].first + 2 * std::ssize(cycles_[cycle].harmonics)};
  }

  // Each state's variance before any point has been seen. The states are then independent.
  const LaneVector& first_variances() const { return first_variances_; }

  // From the point before this one. The result lasts until the next call.
  const Step& step_to(Index point);

  // Writes each state's weight in this point's value, and returns its white noise's variance.
  Lanes observe(Index point, Lanes* weights) const;

  const Index n_states, short_noise, slope, level;  // The last three are places in the state.

 private:
  struct Pulse {
    Lanes cos, sin;     // of the middle's phase
    Lanes foot, slope;  // The shape is (the cosine of the distance from the middle - foot) * slope.
    Lanes scatter;
  };
  struct CycleLanes {
    const std::vector<int>& harmonics;
    bool fades;
    Index first;
    Lanes frequency, rate;
    simd::Buffer<Pulse> pulses;
  };

  const Series& series_;
  int degree_;
  simd::Buffer<CycleLanes> cycles_;
  LaneVector first_variances_, gains_;
  Lanes white_, jitter_, short_rate_, slope_rate_, level_variance_;
  Step step_;
  double step_length_ = -1;
};

}  // namespace shoal::signals
