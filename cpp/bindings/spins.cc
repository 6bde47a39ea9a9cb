#include "bindings/bindings.h"
#include "shoal/mrf/spins/active_lists.h"
#include "shoal/mrf/spins/persistent.h"
#include "shoal/mrf/spins/pseudolikelihood.h"
#include "shoal/mrf/spins/summing.h"
#include "shoal/mrf/spins/tempering.h"

namespace shoal::bindings {

void bind_spins(py::module_& module) {
  using mrf::ActiveLists, mrf::ChainPlan, mrf::Model, mrf::Path, mrf::Pseudolikelihood;
  using States = Eigen::Ref<Matrix<int8_t>>;

  py::class_<Model>(module, "Ising", py::module_local())
      .def(py::init<Matrix<double>, Vector<double>>(), "couplings"_a, "fields"_a)
      .def(py::init<Matrix<double>, Vector<double>, Vector<double>>(), "couplings"_a, "fields"_a,
           "potential"_a);
  py::class_<ChainPlan>(module, "ChainPlan", py::module_local())
      .def(py::init<Index, Index, Index, uint64_t>(), "burn_in"_a, "n_draws"_a, "thin"_a, "seed"_a);
  py::class_<ActiveLists>(module, "ActiveLists", py::module_local())
      .def(py::init<MatrixView<int8_t>>(), "rows"_a)
      .def("gather", &ActiveLists::gather, "table"_a)
      .def("scatter", &ActiveLists::scatter, "weights"_a);
  py::class_<Path>(module, "Path", py::module_local())
      .def(py::init<Vector<double>, Vector<double>, uint64_t>(), "base"_a, "betas"_a, "seed"_a);
  py::class_<Pseudolikelihood>(module, "Pseudolikelihood", py::module_local())
      .def(py::init<MatrixView<int8_t>>(), "rows"_a)
      .def(
          "evaluate",
          [](const Pseudolikelihood& rows, const Model& model, VectorView<double> counts,
             int n_threads) {
            auto result = run_released(
                n_threads, [&](auto& run) { return rows.evaluate(model, counts, run); });
            return py::make_tuple(result.loss, std::move(result.gradient.fields),
                                  std::move(result.gradient.couplings));
          },
          "model"_a, "counts"_a, "n_threads"_a);

  module.def(
      "sum_missing",
      [](const Model& model, MatrixView<int8_t> rows, VectorView<double> counts, int n_threads) {
        auto sums = run_released(n_threads,
                                 [&](auto& run) { return sum_missing(model, rows, counts, run); });
        return py::make_tuple(std::move(sums.log_partitions), std::move(sums.means),
                              std::move(sums.features), std::move(sums.covariance));
      },
      "model"_a, "rows"_a, "counts"_a, "n_threads"_a);
  module.def(
      "anneal",
      [](const Model& model, const Path& path, MatrixView<int8_t> rows, States states,
         bool with_means, int n_threads) {
        auto result = run_released(n_threads, [&](auto& run) {
          return anneal(model, path, rows, states, with_means, run);
        });
        return py::make_tuple(std::move(result.log_weights), std::move(result.means));
      },
      "model"_a, "path"_a, "rows"_a, "states"_a, "with_means"_a, "n_threads"_a);
  module.def(
      "temper",
      [](const Model& model, const Path& path, Index n_chains, Index burn_in, Index thin,
         States samples, int n_threads, bool with_slopes) {
        return run_released(n_threads, [&](auto& run) {
          return temper(model, path, n_chains, burn_in, thin, samples, with_slopes, run);
        });
      },
      "model"_a, "path"_a, "n_chains"_a, "burn_in"_a, "thin"_a, "samples"_a, "n_threads"_a,
      "with_slopes"_a = false);
  module.def(
      "run_chains",
      [](const Model& model, const ChainPlan& plan, States states, States samples, int n_threads) {
        auto counts = run_released(
            n_threads, [&](auto& run) { return run_chains(model, plan, states, samples, run); });
        return py::make_tuple(std::move(counts.both_on), std::move(counts.n_on));
      },
      "model"_a, "plan"_a, "states"_a, "samples"_a, "n_threads"_a);
}

}  // namespace shoal::bindings
