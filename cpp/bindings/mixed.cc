#include "bindings/bindings.h"
#include "shoal/mrf/mixed/gibbs.h"
#include "shoal/mrf/mixed/newton.h"
#include "shoal/mrf/mixed/pairs.h"

namespace shoal::bindings {

void bind_mixed(py::module_& parent) {
  using namespace mrf::mixed;
  auto module = parent.def_submodule("mixed");
  module.attr("NEVER") = mrf::kNever;

  py::class_<Layout>(module, "Layout", py::module_local())
      .def(py::init<VectorView<int64_t>, VectorView<int64_t>, Index, Matrix<double>>(), "widths"_a,
           "n_levels"_a, "n_nodes"_a, "scores"_a);
  py::class_<Model>(module, "Model", py::module_local())
      .def(py::init<Matrix<double>, Matrix<double>>(), "thresholds"_a, "couplings"_a);
  py::class_<Penalty>(module, "Penalty", py::module_local())
      .def(py::init<double, double, Matrix<bool>>(), "l2"_a, "l1"_a, "support"_a);
  py::class_<NewtonPlan>(module, "NewtonPlan", py::module_local())
      .def(py::init<Penalty, Index, double>(), "penalty"_a, "max_iter"_a, "tol"_a);
  py::class_<Curvature>(module, "Curvature", py::module_local()).def(py::init<>());

  static constexpr auto as_tuple = [](Solution found) {
    constexpr const char* kNames[] = {"step", "unbounded", "max_iter", "no_progress"};
    return py::make_tuple(std::move(found.model.thresholds), std::move(found.model.couplings),
                          found.loss, kNames[static_cast<int>(found.stop)], found.n_iter,
                          found.n_evaluations, std::move(found.drifts));
  };
  static constexpr auto as_expansion = [](const py::tuple& parts) {
    return Expansion{parts[0].cast<double>(),
                     {parts[1].cast<Matrix<double>>(), parts[2].cast<Matrix<double>>()},
                     parts[3].cast<Vector<double>>()};
  };
  py::class_<Conditionals>(module, "Conditionals", py::module_local())
      .def(py::init<MatrixView<double>, VectorView<double>, Layout>(), "rows"_a, "counts"_a,
           "layout"_a)
      .def(py::init<MatrixView<int8_t>, VectorView<double>, Layout>(), "rows"_a, "counts"_a,
           "layout"_a)
      .def(
          "expand",
          [](const Conditionals& rows, const Model& model, bool with_curvature, int n_threads) {
            auto point = run_released(
                n_threads, [&](auto& run) { return rows.expand(model, with_curvature, run); });
            return py::make_tuple(point.loss, std::move(point.gradient.thresholds),
                                  std::move(point.gradient.couplings), std::move(point.curvature));
          },
          "model"_a, "with_curvature"_a, "n_threads"_a)
      .def(
          "moments",
          [](const Conditionals& rows, const Model& model) {
            auto found = run_released(1, [&](auto&) { return rows.moments(model); });
            return py::make_tuple(std::move(found.means), std::move(found.variances));
          },
          "model"_a)
      .def(
          "minimise",
          [](const Conditionals& rows, const Model& start, double total, const NewtonPlan& plan,
             Curvature& curvature, int n_threads) {
            return as_tuple(run_released(n_threads, [&](auto& run) {
              const auto expand = [&](const Model& at, bool with_curvature) {
                return rows.expand(at, with_curvature, run);
              };
              return minimise(expand, rows.layout(), start, total, plan, curvature, run);
            }));
          },
          "start"_a, "total"_a, "plan"_a, "curvature"_a, "n_threads"_a);
  // For rows in other processes. `expand` is Python, so this one keeps the GIL.
  module.def(
      "minimise",
      [](const py::function& expand, const Layout& layout, const Model& start, double total,
         const NewtonPlan& plan) {
        const auto call = [&](const Model& at, bool with_curvature) {
          return as_expansion(expand(at.thresholds, at.couplings, with_curvature));
        };
        Curvature curvature;
        return as_tuple(minimise(call, layout, start, total, plan, curvature, Execution()));
      },
      "expand"_a, "layout"_a, "start"_a, "total"_a, "plan"_a);
  module.def(
      "edge_gains",
      [](const Layout& layout, const Model& at, const py::tuple& expansion) {
        Expansion point = as_expansion(expansion);
        at.check(layout);
        point.gradient.check(layout);
        const Curvature curvature(layout, at, std::move(point.curvature));
        return Quadratic(layout, at, Penalty(), curvature, Execution())
            .edge_gains(at, point.gradient);
      },
      "layout"_a, "at"_a, "expansion"_a);
  module.def(
      "pair_covariances",
      [](const Layout& layout, const Model& model, MatrixView<double> statistics,
         MatrixView<double> rests, VectorView<double> counts, int n_threads) {
        auto found = run_released(n_threads, [&](auto& run) {
          return pair_covariances(layout, model, statistics, rests, counts, run);
        });
        return py::make_tuple(std::move(found.between), std::move(found.within));
      },
      "layout"_a, "model"_a, "statistics"_a, "rests"_a, "counts"_a, "n_threads"_a);
  module.def(
      "advance",
      [](const Layout& layout, const Model& model, MatrixView<double> rows,
         Eigen::Ref<Matrix<double>> states, Index n_sweeps, uint64_t seed, int n_threads) {
        run_released(n_threads,
                     [&](auto& run) { advance(layout, model, rows, states, n_sweeps, seed, run); });
      },
      "layout"_a, "model"_a, "rows"_a, "states"_a, "n_sweeps"_a, "seed"_a, "n_threads"_a);
}

}  // namespace shoal::bindings
