#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "shoal/signals/estimate.h"
#include "shoal/signals/scan.h"
#include "shoal/signals/smoother.h"

namespace shoal::bindings {

void bind_signals(py::module_& module) {
  using signals::Cycle;
  using signals::Estimate;
  using signals::Model;
  using signals::Series;

  py::class_<Series>(module, "Series", py::module_local())
      .def(py::init<Vector<double>, Vector<double>, Vector<double>, Vector<double>, Vector<int64_t>,
                    Index, double, double>(),
           "times"_a, "values"_a, "variances"_a, "outlier_densities"_a, "groups"_a, "n_groups"_a,
           "least_variance"_a, "ceiling"_a);
  py::class_<Model>(module, "SeriesModel", py::module_local())
      .def(py::init(
               [](int degree, const std::vector<std::tuple<std::vector<int>, int, bool>>& cycles) {
                 Model model{degree, {}};
                 for (const auto& [harmonics, n_pulses, fades] : cycles) {
                   model.cycles.push_back(Cycle{harmonics, n_pulses, fades});
                 }
                 return model;
               }),
           "degree"_a, "cycles"_a);
  py::class_<Estimate>(module, "SeriesEstimate", py::module_local())
      .def_readonly("parameters", &Estimate::parameters)
      .def_readonly("covariance", &Estimate::covariance)
      .def_readonly("log_likelihood", &Estimate::log_likelihood)
      .def_readonly("log_evidence", &Estimate::log_evidence)
      .def_readonly("innovations", &Estimate::innovations)
      .def_readonly("state", &Estimate::state)
      .def_readonly("state_covariance", &Estimate::state_covariance)
      .def_readonly("state_derivatives", &Estimate::state_derivatives)
      .def_readonly("n_evaluations", &Estimate::n_evaluations);
  module.attr("LEAST_CYCLES") = signals::kLeastCycles;

  module.def(
      "estimate_series",
      [](const Series& series, const Model& model, VectorView<double> start,
         MatrixView<double> prior, int max_iter, double tol, double hopeless) {
        return run_released(1, [&](auto& run) {
          return estimate(series, model, start, prior, {max_iter, tol, hopeless}, run);
        });
      },
      "series"_a, "model"_a, "start"_a, "prior"_a, "max_iter"_a, "tol"_a, "hopeless"_a);
  module.def(
      "profile_series",
      [](const Series& series, const Model& model, VectorView<double> parameters, Index place,
         VectorView<double> values) {
        return run_released(
            1, [&](auto& run) { return profile(series, model, parameters, place, values, run); });
      },
      "series"_a, "model"_a, "parameters"_a, "place"_a, "values"_a);
  module.def(
      "smooth_states",
      [](const Series& series, const Model& model, VectorView<double> parameters) {
        return run_released(
            1, [&](auto& run) { return smooth_states(series, model, parameters, run); });
      },
      "series"_a, "model"_a, "parameters"_a);

  module.def(
      "direct_power",
      [](VectorView<double> times, VectorView<double> values, double step, Index count) {
        return run_released(
            1, [&](auto& run) { return signals::direct_power(times, values, step, count, run); });
      },
      "times"_a, "values"_a, "step"_a, "count"_a);
  module.def(
      "add_harmonics",
      [](VectorView<float> sums, VectorView<float> power, Index count) {
        return run_released(1, [&](auto&) { return signals::add_harmonics(sums, power, count); });
      },
      "sums"_a, "power"_a, "count"_a);
  module.def(
      "highest_peaks",
      [](VectorView<float> power, double step, double lowest, double highest, Index count) {
        return run_released(
            1, [&](auto&) { return signals::highest_peaks(power, step, lowest, highest, count); });
      },
      "power"_a, "step"_a, "lowest"_a, "highest"_a, "count"_a);
}

}  // namespace shoal::bindings
