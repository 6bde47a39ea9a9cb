#include <pybind11/numpy.h>

#include "bindings/bindings.h"
#include "shoal/additive/posterior.h"
#include "shoal/additive/sums.h"

namespace shoal::bindings {
namespace {

// Views of a tuple of contiguous vectors. The tuple keeps them alive.
template <class T>
additive::Positions<T> as_positions(const py::tuple& axes) {
  using Vector = py::array_t<T, py::array::c_style>;
  additive::Positions<T> positions;
  for (const auto axis : axes) {
    require(Vector::check_(axis), "positions must be contiguous arrays of one type");
    const auto vector = py::reinterpret_borrow<Vector>(axis);
    positions.emplace_back(vector.data(), vector.size());
  }
  return positions;
}

template <class T>
Matrix<double> evaluate_as(const additive::Layout& layout, const py::tuple& axes, Index n_rows,
                           MatrixView<double> tables, int n_threads) {
  const auto positions = as_positions<T>(axes);
  return run_released(n_threads,
                      [&](auto& run) { return evaluate(layout, positions, n_rows, tables, run); });
}

template <auto kSum>
Matrix<double> sum_into_nodes(const additive::Layout& layout, const py::tuple& axes,
                              MatrixView<double> values, int n_threads) {
  const auto positions = as_positions<float>(axes);
  return run_released(n_threads, [&](auto& run) { return kSum(layout, positions, values, run); });
}

}  // namespace

void bind_additive(py::module_& module) {
  using additive::Layout, additive::Posterior, additive::Prior;

  module.def("locate", &additive::locate, "knots"_a, "values"_a);
  py::class_<Layout>(module, "TermLayout", py::module_local())
      .def(py::init<MatrixView<int64_t>>(), "shapes"_a)
      .def("evaluate", &evaluate_as<float>, "axes"_a, "n_rows"_a, "tables"_a, "n_threads"_a)
      .def("evaluate_exactly", &evaluate_as<double>, "axes"_a, "n_rows"_a, "tables"_a,
           "n_threads"_a)
      .def("spread", &sum_into_nodes<additive::spread>, "axes"_a, "values"_a, "n_threads"_a)
      .def("gram", &sum_into_nodes<additive::gram>, "axes"_a, "values"_a, "n_threads"_a);
  py::class_<Prior>(module, "TermPrior", py::module_local())
      .def(py::init<Layout, VectorView<int64_t>, VectorView<int64_t>, additive::Contrasts>(),
           "layout"_a, "n_parts"_a, "n_contrasts"_a, "contrasts"_a)
      .def("to_nodes", &Prior::to_nodes, "variables"_a)
      .def("from_nodes", &Prior::from_nodes, "nodes"_a)
      .def("contrasts", &Prior::contrasts, "variables"_a)
      .def("from_contrasts", &Prior::from_contrasts, "values"_a);
  py::class_<Posterior>(module, "TermPosterior", py::module_local())
      .def(py::init([](const Prior& prior, MatrixView<double> grams, MatrixView<double> precisions,
                       int n_threads) {
             return run_released(
                 n_threads, [&](auto& run) { return Posterior(prior, grams, precisions, run); });
           }),
           py::keep_alive<1, 2>(), "prior"_a, "grams"_a, "precisions"_a, "n_threads"_a)
      .def("masses", &Posterior::masses)
      .def("log_determinants", &Posterior::log_determinants)
      .def(
          "solve",
          [](const Posterior& posterior, MatrixView<double> gradient, int n_threads) {
            return run_released(n_threads,
                                [&](auto& run) { return posterior.solve(gradient, run); });
          },
          "gradient"_a, "n_threads"_a)
      .def(
          "variances",
          [](const Posterior& posterior, int n_threads) {
            auto found =
                run_released(n_threads, [&](auto& run) { return posterior.variances(run); });
            return py::make_tuple(std::move(found.of_contrasts), std::move(found.of_nodes));
          },
          "n_threads"_a);
}

}  // namespace shoal::bindings
