#include "bindings/bindings.h"
#include "shoal/mrf/ordinal/chains.h"
#include "shoal/mrf/ordinal/newton.h"
#include "shoal/mrf/ordinal/summing.h"

namespace shoal::bindings {

void bind_ordinal(py::module_& parent) {
  using namespace mrf::ordinal;
  auto module = parent.def_submodule("ordinal");
  module.attr("NEVER") = kNever;
  module.attr("MOST_LEVELS") = kMostLevels;

  py::class_<Model>(module, "Model", py::module_local())
      .def(py::init<Matrix<double>, Matrix<double>>(), "thresholds"_a, "couplings"_a);
  py::class_<Scores>(module, "Scores", py::module_local())
      .def(py::init<Vector<double>, double>(), "centres"_a, "spacing"_a);
  py::class_<Path>(module, "Path", py::module_local())
      .def(py::init<Matrix<double>, Vector<double>, uint64_t>(), "base"_a, "betas"_a, "seed"_a);
  py::class_<NewtonPlan>(module, "NewtonPlan", py::module_local())
      .def(py::init<double, double, Matrix<bool>, Index, double>(), "l2"_a, "l1"_a, "support"_a,
           "max_iter"_a, "tol"_a);

  static constexpr auto as_tuple = [](Solution found) {
    constexpr const char* kNames[] = {"step", "unbounded", "max_iter", "no_progress"};
    return py::make_tuple(std::move(found.model.thresholds), std::move(found.model.couplings),
                          found.loss, kNames[static_cast<int>(found.stop)], found.n_iter,
                          found.n_evaluations, std::move(found.drifts));
  };
  py::class_<Conditionals>(module, "Conditionals", py::module_local())
      .def(py::init<MatrixView<int8_t>, VectorView<double>, Scores>(), "rows"_a, "counts"_a,
           "scores"_a)
      .def(
          "expand",
          [](const Conditionals& rows, const Model& model, bool with_curvature, int n_threads) {
            auto point = run_released(
                n_threads, [&](auto& run) { return rows.expand(model, with_curvature, run); });
            return py::make_tuple(point.loss, std::move(point.gradient),
                                  std::move(point.curvature));
          },
          "model"_a, "with_curvature"_a, "n_threads"_a)
      .def(
          "minimise",
          [](const Conditionals& rows, const Model& start, double total, const NewtonPlan& plan,
             int n_threads) {
            return as_tuple(run_released(n_threads, [&](auto& run) {
              const auto expand = [&](const Model& at, bool with_curvature) {
                return rows.expand(at, with_curvature, run);
              };
              return minimise(expand, start, total, plan, run);
            }));
          },
          "start"_a, "total"_a, "plan"_a, "n_threads"_a);
  // For rows in other processes. `expand` is Python, so this one keeps the GIL.
  module.def(
      "minimise",
      [](const py::function& expand, const Model& start, double total, const NewtonPlan& plan) {
        const auto call = [&](const Model& at, bool with_curvature) {
          const py::tuple parts = expand(at.thresholds, at.couplings, with_curvature);
          return Expansion{parts[0].cast<double>(), parts[1].cast<Matrix<double>>(),
                           parts[2].cast<Matrix<double>>()};
        };
        return as_tuple(minimise(call, start, total, plan, Execution()));
      },
      "expand"_a, "start"_a, "total"_a, "plan"_a);

  module.def(
      "sum_missing",
      [](const Model& model, const Scores& scores, MatrixView<int8_t> rows,
         VectorView<double> counts, int n_threads) {
        auto sums = run_released(
            n_threads, [&](auto& run) { return sum_missing(model, scores, rows, counts, run); });
        return py::make_tuple(std::move(sums.logs), std::move(sums.features),
                              std::move(sums.covariance));
      },
      "model"_a, "scores"_a, "rows"_a, "counts"_a, "n_threads"_a);
  module.def(
      "anneal",
      [](const Model& model, const Scores& scores, const Path& path, MatrixView<int8_t> rows,
         Eigen::Ref<Matrix<int8_t>> states, int n_threads) {
        return run_released(
            n_threads, [&](auto& run) { return anneal(model, scores, path, rows, states, run); });
      },
      "model"_a, "scores"_a, "path"_a, "rows"_a, "states"_a, "n_threads"_a);
}

}  // namespace shoal::bindings
