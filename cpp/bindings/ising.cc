#include "bindings/bindings.h"
#include "shoal/ising/pseudolikelihood.h"
#include "shoal/ising/summing.h"
#include "shoal/ising/tempering.h"

namespace shoal::bindings {

using namespace py::literals;

void bind_ising(py::module_& module) {
  using ising::Model, ising::Path, ising::Pseudolikelihood;
  using States = Eigen::Ref<Matrix<int8_t>>;

  py::class_<Model>(module, "Ising", py::module_local())
      .def(py::init<Matrix<double>, Vector<double>>());
  py::class_<Path>(module, "Path", py::module_local())
      .def(py::init<Vector<double>, Vector<double>, uint64_t>());
  py::class_<Pseudolikelihood>(module, "Pseudolikelihood", py::module_local())
      .def(py::init<MatrixView<int8_t>>())
      .def("evaluate", [](const Pseudolikelihood& rows, const Model& model,
                          VectorView<double> counts, int n_threads) {
        auto result =
            run_released(n_threads, [&](auto& run) { return rows.evaluate(model, counts, run); });
        return py::make_tuple(result.loss, std::move(result.gradient.fields),
                              std::move(result.gradient.couplings));
      });

  module.def("sum_missing", [](const Model& model, MatrixView<int8_t> rows,
                               VectorView<double> counts, int n_threads) {
    auto sums =
        run_released(n_threads, [&](auto& run) { return sum_missing(model, rows, counts, run); });
    return py::make_tuple(std::move(sums.log_partitions), std::move(sums.means),
                          std::move(sums.features), std::move(sums.covariance));
  });
  module.def("anneal", [](const Model& model, const Path& path, MatrixView<int8_t> rows,
                          States states, bool with_means, int n_threads) {
    auto result = run_released(
        n_threads, [&](auto& run) { return anneal(model, path, rows, states, with_means, run); });
    return py::make_tuple(std::move(result.log_weights), std::move(result.means));
  });
  module.def(
      "temper",
      [](const Model& model, const Path& path, Index n_chains, Index burn_in, Index thin,
         States samples, int n_threads) {
        run_released(n_threads, [&](auto& run) {
          temper(model, path, n_chains, burn_in, thin, samples, run);
        });
      },
      "model"_a, "path"_a, "n_chains"_a, "burn_in"_a, "thin"_a, "samples"_a, "n_threads"_a);
}

}  // namespace shoal::bindings
