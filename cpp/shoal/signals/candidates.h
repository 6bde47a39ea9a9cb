// From a periodogram's peaks to the frequencies that best explain a series as one periodic shape.
//
// Times span about 1, so a peak is about 1 wide. Many peaks are screened with a smooth shape. The
// best are refined, with a sinusoid too, and their fractions are tried with sharp shapes.
#pragma once

#include "shoal/parallel.h"
#include "shoal/signals/series.h"

namespace shoal::signals {

struct Band {
  double lowest, highest;
};

// The columns of `Candidates::table`. The mass is the evidence, summed over the kinds of shape by
// their prior probabilities, and integrated over the frequencies of the peak.
enum CandidateColumn { kFrequency, kError, kLogMass, kAmplitude, kCandidateColumns };

struct Candidates {
  Matrix<double> table;  // a row for each distinct frequency
  double log_null;       // the evidence for no cycle
};

// `power` is the series' periodogram at frequencies `step` apart. No shape gets more than
// `most_harmonics`. Throws std::invalid_argument if the sizes disagree.
Candidates find_candidates(const Series& series, VectorView<float> power, double step, Band band,
                           Index most_harmonics, const Execution& execution);

// Scores one frequency with one shape, as `ShapeScorer::describe` in shape.h does.
Fit score_shape(const Series& series, VectorView<double> prior, double frequency, int n_rounds);

}  // namespace shoal::signals
