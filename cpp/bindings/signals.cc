#include "bindings/bindings.h"
#include "shoal/signals/candidates.h"
#include "shoal/signals/scan.h"

namespace shoal::bindings {

void bind_signals(py::module_& module) {
  using signals::Series;

  py::class_<Series>(module, "GroupedSeries", py::module_local())
      .def(py::init<Vector<double>, Vector<double>, Vector<double>, Vector<int64_t>>(), "times"_a,
           "values"_a, "variances"_a, "ends"_a);
  module.def(
      "direct_power",
      [](VectorView<double> times, VectorView<double> values, double step, Index count) {
        return run_released(
            1, [&](auto& run) { return signals::direct_power(times, values, step, count, run); });
      },
      "times"_a, "values"_a, "step"_a, "count"_a);
  module.def(
      "score_shape",
      [](const Series& series, VectorView<double> prior, double frequency, int n_rounds) {
        const auto fit = score_shape(series, prior, frequency, n_rounds);
        return py::make_tuple(fit.log_evidence, fit.amplitude);
      },
      "series"_a, "prior"_a, "frequency"_a, "n_rounds"_a);
  module.def(
      "find_candidates",
      [](const Series& series, VectorView<float> power, double step, double lowest, double highest,
         Index most_harmonics) {
        auto found = run_released(1, [&](auto& run) {
          return find_candidates(series, power, step, {lowest, highest}, most_harmonics, run);
        });
        return py::make_tuple(std::move(found.table), found.log_null);
      },
      "series"_a, "power"_a, "step"_a, "lowest"_a, "highest"_a, "most_harmonics"_a);
}

}  // namespace shoal::bindings
