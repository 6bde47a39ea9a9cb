#include "shoal/signals/dynamics.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "shoal/exp.h"
#include "shoal/fourier/sincos.h"

namespace shoal::signals {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kOffsetVariance = 25;  // of the first level too: five times the values' spread

Lanes exp_of(Lanes x) {
  const Lanes small = simd::exp_negative(-simd::abs<double>(x));
  return x < 0 ? small : 1 / small;
}

fourier::SinCos<double> wave_at(Lanes turns) {
  constexpr double kRounder = fourier::SinCosConstants<double>::kRounder;
  return fourier::fast_sincos<double>(kTurn * (turns - ((turns + kRounder) - kRounder)));
}

// 1 - exp(-x), with all its digits when x is small.
Lanes lost_after(Lanes x) {
  const Lanes series = x * (1 - x * (1.0 / 2 - x * (1.0 / 6 - x * (1.0 / 24))));
  return x < 1e-3 ? series : 1 - simd::exp_negative(x < 30 ? -x : simd::broadcast(-30.0));
}

Decay decay_of(Lanes lost) { return {1 - lost, lost * (2 - lost)}; }

}  // namespace

Dynamics::Dynamics(const Series& series, const Model& model, MatrixView<double> parameters)
    : n_states(model.n_states(series)),
      short_noise(n_states - 3),
      slope(n_states - 2),
      level(n_states - 1),
      series_(series),
      degree_(model.degree) {
  const auto at = [&](Index place) {
    Lanes found{};
    for (Index lane = 0; lane < kLanes; ++lane) {
      found[lane] = parameters(std::min(lane, parameters.rows() - 1), place);
    }
    return found;
  };
  first_variances_.reserve(n_states);
  Index next = kNoiseParameters;
  for (Index group = 0; group < series.n_groups; ++group) gains_.push_back(at(next++));
  for (const Cycle& cycle : model.cycles) {
    const Lanes frequency = at(next + kFrequency);
    const Lanes memory =
        exp_of(-at(next + kDriftRate)) + kLeastCycles / simd::abs<double>(frequency);
    cycles_.push_back(
        {cycle.harmonics, cycle.fades, std::ssize(first_variances_), frequency, 1 / memory, {}});
    const Lanes size = at(next + kShapeVariance), exponent = at(next + kShapeExponent);
    const Lanes odd_size = size + at(next + kOddShare);
    for (const int k : cycle.harmonics) {
      const Lanes variance = exp_of((k % 2 ? odd_size : size) - exponent * std::log(k));
      const Lanes shown = frequency * double(k) <= series.ceiling ? variance : Lanes{};
      first_variances_.insert(first_variances_.end(), 2, k == 1 ? variance : shown);
    }
    next += kCycleParameters;
    for (int pulse = 0; pulse < cycle.n_pulses; ++pulse, next += kPulseParameters) {
      const auto middle = wave_at(at(next + kPhase));
      const Lanes wanted = exp_of(at(next + kHalfWidth)),
                  ramp = 1 / (1 + exp_of(-at(next + kRamp)));
      const Lanes width = wanted < 0.25 ? wanted : simd::broadcast(0.25);
      const Lanes foot = wave_at(width * (1 + ramp)).cos, top = wave_at(width * (1 - ramp)).cos;
      cycles_.back().pulses.push_back({middle.cos, middle.sin, foot, 1 / (top - foot + 1e-15),
                                       exp_of(at(next + kScatterVariance))});
      first_variances_.push_back(exp_of(at(next + kHeightVariance)));
    }
  }
  const Lanes wide = simd::broadcast(kOffsetVariance);
  first_variances_.insert(first_variances_.end(), degree_, exp_of(at(kTrendVariance)));
  first_variances_.insert(first_variances_.end(), series.n_groups - 1, wide);
  first_variances_.push_back(exp_of(at(kShortVariance)));
  first_variances_.push_back(exp_of(at(kSlopeVariance)));
  first_variances_.push_back(wide);
  white_ = exp_of(at(kWhiteVariance));
  jitter_ = exp_of(at(kJitterVariance)) + series.least_variance;
  short_rate_ = exp_of(-at(kShortMemory));
  slope_rate_ = exp_of(-at(kSlopeMemory));
  level_variance_ = exp_of(at(kLevelVariance));
  step_.cycles.resize(cycles_.size());
}

const Step& Dynamics::step_to(Index point) {
  const double length = point ? series_.times[point] - series_.times[point - 1] : 0;
  if (std::abs(length - step_length_) <= 1e-8 * length) return step_;
  step_length_ = length;
  for (size_t c = 0; c < cycles_.size(); ++c) {
    const Lanes x = length * cycles_[c].rate;
    step_.cycles[c] =
        cycles_[c].fades ? decay_of(lost_after(x)) : Decay{simd::broadcast(1.0), 2 * x};
  }
  step_.short_noise = decay_of(lost_after(length * short_rate_));

  const Lanes x = length * slope_rate_, lost = lost_after(x), memory = 1 / slope_rate_;
  const Lanes of_slope = first_variances_[slope] * memory;
  const Lanes integral = x < 1e-3 ? x * x * x * (2.0 / 3 - x / 2) : 2 * (x - lost) - lost * lost;
  step_.slope = decay_of(lost);
  step_.slope_to_level = memory * lost;
  step_.level_variance = length * level_variance_ + of_slope * memory * integral;
  step_.level_slope_covariance = of_slope * lost * lost;
  return step_;
}

Lanes Dynamics::observe(Index point, Lanes* weights) const {
  const double time = series_.times[point];
  const Index group = series_.groups[point];
  const Lanes gain = gains_[group];
  Lanes variance = white_ * series_.variances[point] + jitter_;
  for (const CycleLanes& cycle : cycles_) {
    // Chebyshev's recurrence gives each harmonic from the two before it.
    const auto first = wave_at(cycle.frequency * time);
    const Lanes twice = 2 * first.cos;
    Lanes cos = gain * first.cos, sin = gain * first.sin, last_cos = gain, last_sin{};
    int k = 1;
    for (const int harmonic : cycle.harmonics) {
      for (; k < harmonic; ++k) {
        last_cos = std::exchange(cos, twice * cos - last_cos);
        last_sin = std::exchange(sin, twice * sin - last_sin);
      }
      *weights++ = cos;
      *weights++ = sin;
    }
    for (const Pulse& pulse : cycle.pulses) {
      const Lanes rise = (first.cos * pulse.cos + first.sin * pulse.sin - pulse.foot) * pulse.slope;
      const Lanes weight = rise < 0 ? Lanes{} : rise < 1 ? gain * rise : gain;
      variance += weight * weight * pulse.scatter;
      *weights++ = weight;
    }
  }
  Lanes power = gain;
  for (int k = 0; k < degree_; ++k) *weights++ = power *= 2 * time;
  for (Index other = 1; other < series_.n_groups; ++other) {
    *weights++ = other == group ? gain : Lanes{};
  }
  weights[0] = weights[2] = gain;
  weights[1] = Lanes{};
  return variance;
}

}  // namespace shoal::signals
