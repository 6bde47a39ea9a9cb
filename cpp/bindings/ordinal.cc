#include "bindings/bindings.h"
#include "shoal/mrf/ordinal/chains.h"
#include "shoal/mrf/ordinal/summing.h"

namespace shoal::bindings {

void bind_ordinal(py::module_& parent) {
  using namespace mrf::ordinal;
  auto module = parent.def_submodule("ordinal");

  py::class_<Model>(module, "Model", py::module_local())
      .def(py::init<Matrix<double>, Matrix<double>>(), "thresholds"_a, "couplings"_a);
  py::class_<Scores>(module, "Scores", py::module_local())
      .def(py::init<Vector<double>, double>(), "centres"_a, "spacing"_a);
  py::class_<Path>(module, "Path", py::module_local())
      .def(py::init<Matrix<double>, Vector<double>, uint64_t>(), "base"_a, "betas"_a, "seed"_a);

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
