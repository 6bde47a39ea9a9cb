// The evidence for a periodic shape: the likelihood of a series, with the shape integrated out.
//
// The model is an offset for each group, plus harmonics that the groups share, plus, if there are
// several groups, a small first harmonic of each one's own. All their coefficients have normal
// priors. The noise is Student's t with 4 degrees of freedom, and its scale is fitted. Laplace's
// method gives the integral, at the result of a few rounds of reweighted least squares.
//
// The frequencies lie across the vector lanes.
#pragma once

#include <span>
#include <vector>

#include "shoal/signals/series.h"
#include "shoal/simd.h"
#include "shoal/types.h"

namespace shoal::signals {

class ShapeScorer {
 public:
  // `prior` has the standard deviation of each harmonic's two coefficients. With none, there is no
  // cycle. The series must outlive this.
  ShapeScorer(const Series& series, const std::vector<double>& prior);

  // Fills in each fit's evidence, given its frequency.
  void score(std::span<Fit> fits, int n_rounds);

  // Fills in all of one fit.
  void describe(Fit& fit, int n_rounds);

  Index n_harmonics() const { return n_harmonics_; }

 private:
  using Lanes = simd::Vec<double>;

  // One column of the design: cos or sin of a harmonic, in one group or in all of them.
  struct Column {
    Index group, harmonic;
    bool is_sine;
    double deviation;
  };

  // Weighted sums over one group's points, of exp(i m angle), and of that times the values.
  struct Sums {
    simd::Buffer<Lanes> cos, sin, value_cos, value_sin;
  };

  Lanes run(Lanes frequencies, int n_rounds);
  void add_up(Index group);
  Lanes product(const Column& first, const Column& second) const;
  void solve();
  void find_residuals();

  const Series& series_;
  Index n_harmonics_, n_groups_;
  std::vector<Column> columns_;
  std::vector<Sums> sums_;                             // for each group, and then for all
  simd::Buffer<Lanes> cos_, sin_, weights_, squares_;  // for each point
  simd::Buffer<Lanes> factor_, pivots_, solution_;     // L and D of L D L', and the whitened fit
};

}  // namespace shoal::signals
