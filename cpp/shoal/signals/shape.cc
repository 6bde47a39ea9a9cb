#include "shoal/signals/shape.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

#include "shoal/fourier/sincos.h"

namespace shoal::signals {
namespace {

using Lanes = simd::Vec<double>;
constexpr int kLanes = simd::kLanes<double>;
constexpr double kNoiseDof = 4, kOwnShare = 0.3;
constexpr double kFirstVariance = 0.25;  // of the noise
constexpr double kLeastVariance = 1e-3;
constexpr Index kAbreast = 4;  // points whose recurrences run side by side

// The sum of the logarithms of `count` values from 1 to 1e18, with one logarithm for each 16.
template <class Function>
Lanes sum_of_logs(Index count, Function value) {
  Lanes total{};
  for (Index first = 0; first < count; first += 16) {
    Lanes product = simd::broadcast(1.0);
    for (Index k = first; k < std::min(first + 16, count); ++k) product *= value(k);
    for (int lane = 0; lane < kLanes; ++lane) total[lane] += std::log(product[lane]);
  }
  return total;
}

Lanes log(Lanes x) {
  return sum_of_logs(1, [&](Index) { return x; });
}

}  // namespace

ShapeScorer::ShapeScorer(const Series& series, const std::vector<double>& prior)
    : series_(series), n_harmonics_(std::ssize(prior)), n_groups_(series.ends.size()) {
  series.check();
  for (Index k = 1; k <= n_harmonics_; ++k) {
    for (const bool is_sine : {false, true})
      columns_.push_back({n_groups_, k, is_sine, prior[k - 1]});
  }
  for (Index group = 0; group < n_groups_; ++group) {
    columns_.push_back({group, 0, false, 1});
    if (n_groups_ == 1 || n_harmonics_ == 0) continue;
    for (const bool is_sine : {false, true}) {
      columns_.push_back({group, 1, is_sine, kOwnShare * prior[0]});
    }
  }
  const simd::Buffer<Lanes> zeros(2 * n_harmonics_ + 1);
  sums_.assign(n_groups_ + 1, {zeros, zeros, zeros, zeros});
  for (auto* each : {&cos_, &sin_, &weights_, &squares_})
    each->resize(series.times.size() + kAbreast);
  factor_.resize(columns_.size() * columns_.size());
  pivots_.resize(columns_.size());
  solution_.resize(columns_.size());
}

void ShapeScorer::score(std::span<Fit> fits, int n_rounds) {
  for (size_t first = 0; first < fits.size(); first += kLanes) {
    const auto own = fits.subspan(first, std::min<size_t>(kLanes, fits.size() - first));
    Lanes frequencies{};
    for (size_t lane = 0; lane < own.size(); ++lane) frequencies[lane] = own[lane].frequency;
    const Lanes found = run(frequencies, n_rounds);
    for (size_t lane = 0; lane < own.size(); ++lane) own[lane].log_evidence = found[lane];
  }
}

void ShapeScorer::describe(Fit& fit, int n_rounds) {
  score({&fit, 1}, n_rounds);
  const auto coefficient = [&](Index place) {
    return solution_[place][0] * columns_[place].deviation;
  };
  const Index n_phases = 16 * n_harmonics_ + 16;
  double low = 0, high = 0;
  for (Index phase = 0; phase < n_phases; ++phase) {
    const auto turn = std::polar(1.0, 2 * std::numbers::pi * phase / n_phases);
    std::complex<double> sum = 0;
    for (Index k = n_harmonics_ - 1; k >= 0; --k) {
      sum = (sum + std::complex(coefficient(2 * k), -coefficient(2 * k + 1))) * turn;
    }
    low = std::min(low, sum.real());
    high = std::max(high, sum.real());
  }
  fit.amplitude = (high - low) / 2;

  std::vector<double> powers(n_harmonics_ + 2);
  double total = 0;
  for (Index k = 0; k < 2 * n_harmonics_; ++k) {
    powers[k / 2] += coefficient(k) * coefficient(k);
    total += coefficient(k) * coefficient(k);
  }
  const bool peaks_early = std::max_element(powers.begin(), powers.end()) < powers.begin() + 2;
  const double early = std::max(powers[0], powers[1]);
  std::sort(powers.begin(), powers.end(), std::greater());
  fit.is_accidental =
      !peaks_early && (powers[0] + powers[1] > 0.7 * total || powers[0] > 3 * early);
}

Lanes ShapeScorer::run(Lanes frequencies, int n_rounds) {
  const Index n = series_.times.size(), n_columns = std::ssize(columns_);
  Lanes variance = simd::broadcast(kFirstVariance);
  for (Index j = 0; j < n; ++j) {
    constexpr double kRounder = fourier::SinCosConstants<double>::kRounder;
    const Lanes turns = frequencies * series_.times[j], whole = (turns + kRounder) - kRounder;
    const auto wave = fourier::fast_sincos<double>(2 * std::numbers::pi * (turns - whole));
    cos_[j] = wave.cos;
    sin_[j] = wave.sin;
    // At first, only a value that lies far out counts for less.
    const double value = series_.values[j], cauchy_weight = 1 / (1 + std::pow(value / 5, 2));
    weights_[j] = cauchy_weight / series_.variances[j] / variance;
  }

  Lanes edf{}, solved_variance = variance;  // edf: effective degrees of freedom
  for (int round = 0; round < n_rounds; ++round) {
    solve();
    find_residuals();
    solved_variance = variance;
    edf = Lanes{};
    for (const Lanes& pivot : pivots_) edf += 1 - 1 / pivot;
    const Lanes spare = edf < n - 1.0 ? 1 - edf / double(n) : simd::broadcast(1.0 / n);
    for (int again = 0; again < 2; ++again) {
      Lanes squares{}, total{};
      for (Index j = 0; j < n; ++j) {
        const Lanes weight = 1 / (kNoiseDof * variance + squares_[j]);
        squares += weight * squares_[j];
        total += weight;
      }
      variance = squares / (total * spare) + kLeastVariance;
    }
    for (Index j = 0; j < n; ++j) {
      weights_[j] = (kNoiseDof + 1) / ((kNoiseDof * variance + squares_[j]) * series_.variances[j]);
    }
  }

  const Lanes precision = 1 / (kNoiseDof * variance);
  Lanes twice =
      (kNoiseDof + 1) * sum_of_logs(n, [&](Index j) { return 1 + squares_[j] * precision; });
  twice += double(n) * log(variance) + edf * log(solved_variance / variance);
  twice += sum_of_logs(n_columns, [&](Index k) { return pivots_[k]; });
  for (const Lanes& coefficient : solution_) twice += coefficient * coefficient;
  return -twice / 2;
}

// Chebyshev's recurrence gives each harmonic from the two before it.
void ShapeScorer::add_up(Index group) {
  Sums& sums = sums_[group];
  for (auto* each : {&sums.cos, &sums.sin, &sums.value_cos, &sums.value_sin}) {
    std::fill(each->begin(), each->end(), Lanes{});
  }
  const Index end = series_.ends[group];
  for (Index first = group ? series_.ends[group - 1] : 0; first < end; first += kAbreast) {
    Lanes cos[kAbreast], sin[kAbreast], last_cos[kAbreast], last_sin[kAbreast], twice[kAbreast];
    double values[kAbreast];
    SHOAL_UNROLL
    for (Index k = 0; k < kAbreast; ++k) {
      const Index j = first + k;
      cos[k] = j < end ? weights_[j] : Lanes{};
      sin[k] = Lanes{};
      last_cos[k] = cos[k] * cos_[j];
      last_sin[k] = -cos[k] * sin_[j];
      twice[k] = 2 * cos_[j];
      values[k] = j < end ? series_.values[j] : 0;
    }
    for (Index m = 0; m <= 2 * n_harmonics_; ++m) {
      sums.cos[m] += (cos[0] + cos[1]) + (cos[2] + cos[3]);
      sums.sin[m] += (sin[0] + sin[1]) + (sin[2] + sin[3]);
      SHOAL_UNROLL
      for (Index k = 0; k < kAbreast; ++k) {
        if (m <= n_harmonics_) {
          sums.value_cos[m] += values[k] * cos[k];
          sums.value_sin[m] += values[k] * sin[k];
        }
        last_cos[k] = std::exchange(cos[k], twice[k] * cos[k] - last_cos[k]);
        last_sin[k] = std::exchange(sin[k], twice[k] * sin[k] - last_sin[k]);
      }
    }
  }
}

// A product of two waves is half the sum of the waves at their sum and their difference.
Lanes ShapeScorer::product(const Column& first, const Column& second) const {
  const Index group = std::min(first.group, second.group),
              other = std::max(first.group, second.group);
  if (group != other && other != n_groups_) return Lanes{};
  const Sums& sums = sums_[group];
  const Index sum = first.harmonic + second.harmonic, lead = first.harmonic - second.harmonic;
  const double half = first.deviation * second.deviation / 2;
  if (first.is_sine == second.is_sine) {
    return half * (sums.cos[std::abs(lead)] + (first.is_sine ? -1.0 : 1.0) * sums.cos[sum]);
  }
  const double sign = (lead > 0) == first.is_sine ? 1 : -1;
  return half * (sums.sin[sum] + sign * sums.sin[std::abs(lead)]);
}

void ShapeScorer::solve() {
  Sums& all = sums_[n_groups_];
  for (Index group = 0; group < n_groups_; ++group) {
    add_up(group);
    const Sums& own = sums_[group];
    if (group == 0) all = own;
    for (Index m = 0; group > 0 && m <= 2 * n_harmonics_; ++m) {
      all.cos[m] += own.cos[m];
      all.sin[m] += own.sin[m];
      all.value_cos[m] += own.value_cos[m];
      all.value_sin[m] += own.value_sin[m];
    }
  }

  // Row i of `factor_` has L left of the diagonal. While it is computed, it has L D.
  const Index size = std::ssize(columns_);
  for (Index i = 0; i < size; ++i) {
    const Column& column = columns_[i];
    Lanes* row = &factor_[i * size];
    for (Index j = 0; j < i; ++j) {
      const Lanes* above = &factor_[j * size];
      Lanes even = product(column, columns_[j]), odd{};
      for (Index k = 0; k + 1 < j; k += 2) {
        even -= row[k] * above[k];
        odd -= row[k + 1] * above[k + 1];
      }
      row[j] = j % 2 ? even + odd - row[j - 1] * above[j - 1] : even + odd;
    }
    const Sums& sums = sums_[column.group];
    Lanes pivot = product(column, column) + 1;
    Lanes rest = (column.is_sine ? sums.value_sin : sums.value_cos)[column.harmonic];
    rest *= column.deviation;
    for (Index j = 0; j < i; ++j) {
      const Lanes entry = row[j] * factor_[j * size + j];
      pivot -= entry * row[j];
      rest -= entry * solution_[j];
      row[j] = entry;
    }
    pivots_[i] = pivot > 1 ? pivot : 1;  // The prior alone gives 1, so less is only rounding.
    row[i] = 1 / pivots_[i];
    solution_[i] = rest;
  }
  for (Index i = 0; i < size; ++i) solution_[i] *= factor_[i * size + i];
  for (Index i = size - 1; i > 0; --i) {
    for (Index j = 0; j < i; ++j) solution_[j] -= factor_[i * size + j] * solution_[i];
  }
}

// Leaves each point's squared residual, over its variance, in `squares_`.
void ShapeScorer::find_residuals() {
  const auto coefficient = [&](Index place) {
    return solution_[place] * columns_[place].deviation;
  };
  const Index n_shared = 2 * n_harmonics_, n_own = (std::ssize(columns_) - n_shared) / n_groups_;
  for (Index group = 0, first = 0; group < n_groups_; first = series_.ends[group++]) {
    const Index own = n_shared + group * n_own, end = series_.ends[group];
    for (Index j = first; j < end; j += kAbreast) {
      // Horner's rule, for a polynomial in exp(i angle).
      Lanes real[kAbreast] = {}, imaginary[kAbreast] = {};
      for (Index harmonic = n_harmonics_; harmonic > 0; --harmonic) {
        Lanes a = coefficient(2 * harmonic - 2), b = coefficient(2 * harmonic - 1);
        if (harmonic == 1 && n_own > 1) {
          a += coefficient(own + 1);
          b += coefficient(own + 2);
        }
        SHOAL_UNROLL
        for (Index k = 0; k < kAbreast; ++k) {
          const Lanes x = real[k] + a, y = imaginary[k] - b;
          real[k] = x * cos_[j + k] - y * sin_[j + k];
          imaginary[k] = x * sin_[j + k] + y * cos_[j + k];
        }
      }
      for (Index k = 0; k < std::min(kAbreast, end - j); ++k) {
        const Lanes residual = series_.values[j + k] - real[k] - coefficient(own);
        squares_[j + k] = residual * residual * (1 / series_.variances[j + k]);
      }
    }
  }
}

}  // namespace shoal::signals
