#include "shoal/signals/smoother.h"

#include "shoal/signals/filter.h"

namespace shoal::signals {

Matrix<double> smooth_states(const Series& series, const Model& model,
                             VectorView<double> parameters, const Execution& execution) {
  model.check(series, parameters.size());
  const simd::FlushSubnormals flush;
  const Matrix<double> setting = parameters.transpose();
  Filter filter(series, model, setting);
  Dynamics dynamics(series, model, setting);
  const Index n = series.times.size(), size = dynamics.n_states;
  const Index noise = dynamics.short_noise, slope = dynamics.slope, level = dynamics.level;

  // Each row holds in turn the point's covariances, the score of its state, and that state.
  Matrix<double> rows(n, size);
  Vector<double> errors(n), precisions(n), jumps(n);
  for (Index point = 0; point < n; ++point) {
    const Innovation innovation = filter.advance();
    filter.last_covariances(0, &rows(point, 0));
    errors[point] = innovation.error[0];
    precisions[point] = innovation.precision[0];
    jumps[point] = innovation.jump[0];
    if (point % 256 == 0) execution.poll_if_due();
  }

  const auto decay = [&](const Step& step, Vector<double>& vector) {
    for (size_t c = 0; c < step.cycles.size(); ++c) {
      const auto [first, end] = dynamics.drifting_states(c);
      for (Index i = first; i < end; ++i) vector[i] *= step.cycles[c].kept[0];
    }
    vector[noise] *= step.short_noise.kept[0];
    vector[slope] *= step.slope.kept[0];
  };
  Vector<double> score = Vector<double>::Zero(size);
  LaneVector weights(size);
  for (Index point = n - 1; point >= 0; --point) {
    dynamics.observe(point, weights.data());
    const double own = precisions[point] * (errors[point] - rows.row(point).dot(score));
    for (Index i = 0; i < size; ++i) rows(point, i) = score[i] += own * weights[i][0];
    const Step& step = dynamics.step_to(point);
    decay(step, score);
    score[slope] += step.slope_to_level[0] * score[level];
  }

  Vector<double> state(size), variances(size);
  for (Index i = 0; i < size; ++i) {
    variances[i] = dynamics.first_variances()[i][0];
    state[i] = variances[i] * score[i];
  }
  for (Index point = 0; point < n; ++point) {
    const Step& step = dynamics.step_to(point);
    auto row = rows.row(point);
    state[level] += step.slope_to_level[0] * state[slope];
    decay(step, state);
    for (size_t c = 0; c < step.cycles.size(); ++c) {
      const auto [first, end] = dynamics.drifting_states(c);
      const double renewed = step.cycles[c].renewed[0];
      for (Index i = first; i < end; ++i) state[i] += renewed * variances[i] * row[i];
    }
    const double shared = step.level_slope_covariance[0];
    state[noise] += step.short_noise.renewed[0] * variances[noise] * row[noise];
    state[slope] += step.slope.renewed[0] * variances[slope] * row[slope] + shared * row[level];
    state[level] += (step.level_variance[0] + jumps[point]) * row[level] + shared * row[slope];
    row = state;
  }
  return rows;
}

}  // namespace shoal::signals
