#include "shoal/signals/candidates.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "shoal/signals/scan.h"
#include "shoal/signals/shape.h"

namespace shoal::signals {
namespace {

constexpr Index kScreeningWork = 30'000;  // peaks times points
constexpr int kRefined = 16, kGrid = 8;
constexpr Index kFewestPointsForSharp = 40;
constexpr double kOddShare = 0.25;
constexpr double kHopeless = 25;  // nats behind the best, beyond which a peak is not refined

// A kind of shape, with its prior probability.
struct Kind {
  ShapeScorer scorer;
  double share;
  std::vector<double> tried;  // frequencies
};

struct Peak {
  Fit fit;
  double error, log_mass;
};

template <class Function>
std::vector<double> prior_of(Index n_harmonics, Function deviation) {
  std::vector<double> prior;
  for (Index k = 1; k <= n_harmonics; ++k) prior.push_back(deviation(static_cast<double>(k)));
  return prior;
}

// The harmonics of a pulse are nearly equal up to a third of `count`, and then fall away. Their
// variances add up to 1. Two eclipses of like depth leave the odd ones only a share of their size.
std::vector<double> pulse_prior(Index count, double odd_share) {
  auto prior = prior_of(count, [&](double k) {
    return (std::fmod(k, 2) ? odd_share : 1) / (1 + std::pow(3 * k / count, 2));
  });
  Vector<double>::Map(prior.data(), count).normalize();
  return prior;
}

bool has_more_evidence(const Fit& first, const Fit& second) {
  return first.log_evidence > second.log_evidence;
}

class Search {
 public:
  Search(Band band, const Execution& execution) : band_(band), execution_(execution) {}

  // For each frequency, the best of four near it; and those in order of their evidence.
  std::vector<Fit> screen(Kind& kind, const std::vector<double>& frequencies, double reach) {
    std::vector<Fit> best;
    for (size_t first = 0; first < frequencies.size(); first += 8) {
      std::vector<Fit> fits;
      for (size_t k = first; k < std::min(first + 8, frequencies.size()); ++k) {
        for (const double shift : {-0.75, -0.25, 0.25, 0.75}) {
          fits.push_back({inside(frequencies[k] + reach * shift)});
        }
      }
      kind.scorer.score(fits, 2);
      for (auto own = fits.begin(); own != fits.end(); own += 4) {
        best.push_back(*std::min_element(own, own + 4, has_more_evidence));
      }
      execution_.poll_if_due();
    }
    std::stable_sort(best.begin(), best.end(), has_more_evidence);
    return best;
  }

  // Climbs the peak within `reach` of this frequency on ever finer grids, and records it.
  void refine(Kind& kind, double frequency, double reach) {
    if (frequency < band_.lowest || frequency > band_.highest + reach) return;
    double curvature = 0;
    for (int level = 0; level < 6; ++level) {
      const double step = 2 * reach / (kGrid - 1);
      Fit grid[kGrid];
      for (int k = 0; k < kGrid; ++k) grid[k] = {frequency - reach + k * step};
      kind.scorer.score(grid, 4);
      execution_.poll_if_due();
      const Fit* top = std::min_element(grid, grid + kGrid, has_more_evidence);
      const Fit* middle = std::clamp<const Fit*>(top, grid + 1, grid + kGrid - 2);
      const double before = middle->log_evidence - middle[-1].log_evidence;
      const double after = middle->log_evidence - middle[1].log_evidence;
      curvature = (before + after) / (step * step);
      frequency = top->frequency;
      if (top != middle) {  // The peak lies beyond the grid.
        if (level > 0) break;
        continue;
      }
      if (curvature > 0) frequency += step * (before - after) / (before + after) / 2;
      // A parabola will do once the grid resolves the peak, or if the peak is of no account.
      if (before + after < 6 || top->log_evidence + before + after < best_ - kHopeless) break;
      reach = step;
    }
    frequency = inside(frequency);
    const auto is_near = [&](double other) { return std::abs(other - frequency) < kSame; };
    if (std::any_of(kind.tried.begin(), kind.tried.end(), is_near)) return;
    kind.tried.push_back(frequency);
    Fit fit{frequency};
    kind.scorer.describe(fit, 4);
    if (!fit.is_accidental) record(fit, 1 / std::sqrt(std::max(curvature, 4.0)), kind.share);
  }

  void record(const Fit& fit, double error, double share) {
    const double width = std::sqrt(2 * std::numbers::pi) * error;
    peaks_.push_back({fit, error, fit.log_evidence + std::log(share * width)});
    best_ = std::max(best_, fit.log_evidence);
  }

  // One for each distinct frequency, with the largest mass first.
  std::vector<Peak> merged() const {
    std::vector<Peak> sorted = peaks_, distinct;
    const auto is_heavier = [](const Peak& a, const Peak& b) { return a.log_mass > b.log_mass; };
    std::stable_sort(sorted.begin(), sorted.end(), is_heavier);
    for (const Peak& peak : sorted) {
      const auto same = std::find_if(distinct.begin(), distinct.end(), [&](const Peak& other) {
        return std::abs(other.fit.frequency - peak.fit.frequency) < 2 * kSame;
      });
      if (same == distinct.end()) {
        distinct.push_back(peak);
      } else {
        same->log_mass += std::log1p(std::exp(peak.log_mass - same->log_mass));
      }
    }
    std::stable_sort(distinct.begin(), distinct.end(), is_heavier);
    return distinct;
  }

 private:
  static constexpr double kSame = 0.2;  // Closer frequencies belong to one peak.

  double inside(double frequency) const {
    return std::clamp(frequency, band_.lowest, band_.highest);
  }

  Band band_;
  const Execution& execution_;
  std::vector<Peak> peaks_;
  double best_ = -INFINITY;
};

// Eclipses and pulses spread their power over many harmonics, any of which may be the highest peak.
void try_sharp_shapes(Search& search, const Series& series, const std::vector<double>& peaks,
                      double lowest, Index most_harmonics) {
  const Index count =
      std::min(most_harmonics, std::clamp<Index>(series.times.size() / 24 * 4, 12, 32));
  // Each kind has the next as its even harmonics, so that no period gains by being doubled.
  Kind narrow{{series, pulse_prior(count, 1)}, 0.03, {}};
  Kind narrow_twins{{series, pulse_prior(count, kOddShare)}, 0.015, {}};
  Kind wide{{series, pulse_prior(count / 2, 1)}, 0.03, {}};
  Kind wide_twins{{series, pulse_prior(count / 2, kOddShare)}, 0.015, {}};
  Kind blunt{{series, pulse_prior(count / 4, 1)}, 0.11, {}};

  std::vector<double> strong, fractions;
  const auto known = search.merged();
  for (size_t k = 0; k < 3; ++k) {
    if (k < known.size()) strong.push_back(known[k].fit.frequency);
    if (k < peaks.size()) strong.push_back(peaks[k]);
  }
  for (const double frequency : strong) {
    for (const double divisor : {1, 2, 3, 4, 6}) {
      const auto is_near = [&](double other) {
        return std::abs(other - frequency / divisor) < 0.03;
      };
      if (frequency / divisor >= lowest &&
          std::none_of(fractions.begin(), fractions.end(), is_near)) {
        fractions.push_back(frequency / divisor);
      }
    }
  }
  for (Kind* kind : {&wide, &narrow}) {
    const auto screened = search.screen(*kind, fractions, 0.06);
    for (size_t k = 0; k < std::min<size_t>(2, screened.size()); ++k) {
      search.refine(*kind, screened[k].frequency, 0.05);
    }
  }
  const auto best = search.merged();
  if (best.empty()) return;
  const double frequency = best[0].fit.frequency;
  for (Kind* kind : {&narrow, &narrow_twins, &wide, &wide_twins, &blunt}) {
    for (const double factor : {0.5, 1.0, 2.0}) search.refine(*kind, factor * frequency, 0.03);
  }
}

}  // namespace

Candidates find_candidates(const Series& series, VectorView<float> power, double step, Band band,
                           Index most_harmonics, const Execution& execution) {
  require(most_harmonics > 0, "a shape needs a harmonic");
  Fit null{0};
  ShapeScorer(series, {}).score({&null, 1}, 6);
  const Index n_peaks = std::clamp<Index>(kScreeningWork / series.times.size(), 16, 400);
  auto peaks = highest_peaks(power, step, band.lowest, band.highest, n_peaks);
  for (size_t k = 0, count = peaks.size() / 8 + 1; k < count && most_harmonics > 1; ++k) {
    if (k < peaks.size() && peaks[k] / 2 >= band.lowest) peaks.push_back(peaks[k] / 2);
  }

  const auto falling = [](double k) { return std::pow(k, -1.5); };
  Kind smooth{{series, prior_of(std::min<Index>(most_harmonics, 6), falling)}, 0.5, {}};
  Kind sinusoid{{series, {1.0}}, 0.3, {}};
  Search search(band, execution);
  const auto screened = search.screen(smooth, peaks, 0.16);
  for (size_t k = 0; k < screened.size(); ++k) {
    const Fit& fit = screened[k];
    if (k < 3 || (k < kRefined && fit.log_evidence > screened[0].log_evidence - kHopeless)) {
      search.refine(smooth, fit.frequency, 0.2);
    } else if (k >= kRefined && fit.log_evidence > screened[0].log_evidence - kHopeless / 2) {
      search.record(fit, 0.03, smooth.share);
    }
  }
  for (size_t k = 0; k < std::min<size_t>(peaks.size(), kRefined); ++k) {
    search.refine(sinusoid, peaks[k], 0.2);
  }
  if (series.times.size() >= kFewestPointsForSharp && most_harmonics > 6) {
    try_sharp_shapes(search, series, peaks, band.lowest, most_harmonics);
  }

  const auto found = search.merged();
  Candidates candidates{Matrix<double>(found.size(), kCandidateColumns), null.log_evidence};
  for (size_t k = 0; k < found.size(); ++k) {
    const auto& [fit, error, log_mass] = found[k];
    candidates.table.row(k) << fit.frequency, error, log_mass, fit.amplitude;
  }
  return candidates;
}

Fit score_shape(const Series& series, VectorView<double> prior, double frequency, int n_rounds) {
  Fit fit{frequency};
  ShapeScorer(series, {prior.begin(), prior.end()}).describe(fit, n_rounds);
  return fit;
}

}  // namespace shoal::signals
