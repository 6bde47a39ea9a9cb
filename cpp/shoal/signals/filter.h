// The Kalman filter of the model of model.h, for a setting of the parameters in each vector lane.
//
// A point takes time in proportion to the square of the state's size, at any spacing. It moves the
// state as far as it is likely to be no outlier.
#pragma once

#include "shoal/signals/dynamics.h"

namespace shoal::signals {

// A value less its prediction from those before it.
struct Innovation {
  Lanes error, variance;
  Lanes density;  // of the value, whether it is an outlier or not
  Lanes inlier;   // the probability that it is none
  Lanes jump;     // the variance that a jump has added to the level
  Lanes
      precision;  // The state moves by its covariance with the value, times this, times the error.
};

class Filter {
 public:
  // The series and the model must outlive this. `parameters` has a row for each lane.
  Filter(const Series& series, const Model& model, MatrixView<double> parameters);

  // Takes the next point.
  Innovation advance();

  // The rest is about one lane, after the points so far.
  Vector<double> mean(int lane) const;
  Matrix<double> covariance(int lane) const;
  // Writes the covariance of each state with the last point, given the points before it.
  void last_covariances(int lane, double* to) const;

 private:
  Lanes* row(Index i) { return &covariance_[i * (i + 1) / 2]; }
  const Lanes* row(Index i) const { return &covariance_[i * (i + 1) / 2]; }
  void drift(const Step& step);
  void wander(const Step& step);
  void rescale();
  Lanes observe(Index point, LaneVector& weights) const;
  void sweep();
  Lanes inlier_density(Lanes error, Lanes variance) const;
  Lanes jump_before(const Innovation& innovation);
  double scale_of(Index state, int lane) const;

  const Series& series_;
  Dynamics dynamics_;
  Index size_, next_ = 0;
  // Multiplying all of the covariance by a cycle's decay would be slow. Its states are instead held
  // divided by its scale, which is the product of the decays so far.
  LaneVector scales_, mean_;
  // The lower triangle, by rows. The last point's update, which takes away `precision_` times the
  // square of `pending_`, is left for the next point's sweep through it.
  LaneVector covariance_, pending_;
  Lanes precision_{};
  LaneVector weights_, product_, later_weights_;  // scratch
};

}  // namespace shoal::signals
