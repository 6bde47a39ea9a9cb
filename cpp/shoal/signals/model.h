// The model of a series. It is a Gaussian process that has a small state, with two heavy tails.
//
//   value = gain of its group * (cycles + polynomial + group's offset + level + short) + white
//
// - A cycle is a sum of harmonics and pulses. Each harmonic's two coefficients are
//   Ornstein-Uhlenbeck processes, so the shape may drift. A pulse is a trapezoid in the phase, with
//   a height that is fixed, but for some scatter of its own.
// - The level is a random walk, plus the integral of a slope that is an Ornstein-Uhlenbeck process.
// - The short noise is one too.
// - A value may be an outlier, which says nothing. Where three in a row would be outliers on one
//   side, the level has jumped.
//
// Times span about 1, and values have a spread of about 1.
#pragma once

#include <cstdint>
#include <vector>

#include "shoal/types.h"

namespace shoal::signals {

struct Series {
  Vector<double> times;  // ascending
  Vector<double> values;
  Vector<double> variances;          // of the white noise, up to a common factor
  Vector<double> outlier_densities;  // the probability of an outlier, times that value's density
  Vector<int64_t> groups;
  Index n_groups;
  double least_variance;  // It is added to the white noise's.
  double ceiling;         // Harmonics above this frequency are left out.
};

struct Cycle {
  std::vector<int> harmonics;  // ascending from 1 or more
  int n_pulses;
  bool fades;  // If not, its coefficients are random walks that take the same first steps.
};

// The parameters come in this order: the noise's, each group's gain, and then for each cycle its
// own and its pulses'. A variance, a memory, a rate and a width are given as logarithms.
enum NoiseParameter {
  kWhiteVariance,   // a factor on each point's own
  kJitterVariance,  // of white noise too, but the same for every point
  kShortVariance,
  kShortMemory,
  kLevelVariance,  // gained in a unit of time
  kSlopeVariance,
  kSlopeMemory,
  kTrendVariance,  // of each coefficient of the polynomial in 2 * time, which has no constant
  kNoiseParameters
};
enum CycleParameter {
  kFrequency,
  kShapeVariance,  // Harmonic k's coefficients have this variance, over k to the power of the next.
  kShapeExponent,
  kOddShare,   // a factor on the variance of the odd harmonics
  kDriftRate,  // The shape's memory is 1 / rate, plus `kLeastCycles` periods.
  kCycleParameters
};
enum PulseParameter {
  kPhase,      // of the middle, in cycles
  kHalfWidth,  // at half of the height, in cycles
  kRamp,       // the logit of half an edge's width over the half width
  kHeightVariance,
  kScatterVariance,
  kPulseParameters
};

// Anything less coherent is noise, and no cycle.
inline constexpr double kLeastCycles = 2;

// The state is, in this order: for each cycle, each harmonic's cosine and sine, and its pulses; the
// polynomial; the offsets of all groups but the first; the short noise, the slope and the level.
struct Model {
  int degree;
  std::vector<Cycle> cycles;

  Index n_parameters(const Series& series) const;
  Index n_states(const Series& series) const;
  // Which parameters are the logarithms of variances, and which are those of anything else.
  enum class Scale { kLinear, kVariance, kLogarithm, kPulseLogarithm };
  std::vector<Scale> scales(const Series& series) const;
  // Throws std::invalid_argument if sizes, orders or groups are wrong.
  void check(const Series& series, Index n_given_parameters) const;
};

}  // namespace shoal::signals
