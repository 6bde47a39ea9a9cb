// Fits the parameters of the model of model.h, and gives its evidence.
#pragma once

#include "shoal/parallel.h"
#include "shoal/signals/model.h"

namespace shoal::signals {

// A row for each parameter. They are normal, each with a part of its own and a multiple of one
// factor that they share. A parameter whose deviation is 0 stays at its start.
enum PriorColumn { kMean, kDeviation, kLoading, kPriorColumns };

enum InnovationColumn { kError, kVariance, kInlier, kJump, kInnovationColumns };

struct Estimate {
  Vector<double> parameters;  // at the mode of the posterior
  Matrix<double> covariance;  // of the parameters: the inverse of the information
  double log_likelihood;
  double log_evidence;         // with the parameters integrated out, by Laplace's method
  Matrix<double> innovations;  // a row for each point; see `Innovation` in filter.h
  Vector<double> state;        // at the last point
  Matrix<double> state_covariance;
  Matrix<double> state_derivatives;  // a row for each parameter
  Index n_evaluations;
};

struct Effort {
  int max_iter;
  double tol;       // A step must promise this much in the logarithm of the posterior.
  double hopeless;  // The fit ends early if its evidence is not going to reach this.
};

// Fisher scoring. The derivatives of the innovations are finite differences across the lanes.
// Throws std::invalid_argument if the sizes disagree.
Estimate estimate(const Series& series, const Model& model, VectorView<double> start,
                  MatrixView<double> prior, Effort effort, const Execution& execution);

// The log likelihood of each of many values of one parameter, up to a constant. All the variances
// are multiplied by the factor that suits that value best, which is the second column.
Matrix<double> profile(const Series& series, const Model& model, VectorView<double> parameters,
                       Index place, VectorView<double> values, const Execution& execution);

}  // namespace shoal::signals
