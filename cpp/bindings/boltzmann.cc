#include "bindings/bindings.h"
#include "shoal/boltzmann/enumeration.h"
#include "shoal/boltzmann/gibbs.h"
#include "shoal/boltzmann/listed_states.h"
#include "shoal/boltzmann/mean_field.h"
#include "shoal/boltzmann/particles.h"
#include "shoal/boltzmann/sparse/machine.h"

namespace shoal::bindings {

using namespace boltzmann;

namespace {

py::tuple to_tuple(Moments moments) {
  return py::make_tuple(std::move(moments.means), std::move(moments.pairs),
                        std::move(moments.status), std::move(moments.log_partitions));
}

// What dense and sparse machines both do.
template <class AnyMachine>
void bind_for(py::module_& module) {
  module.def(
      "approximate_moments",
      [](const AnyMachine& machine, const MeanFieldPlan& plan, bool with_pairs, int n_threads) {
        return to_tuple(run_released(n_threads, [&](auto& run) {
          return approximate_moments(machine, plan, with_pairs, run);
        }));
      },
      "machine"_a, "plan"_a, "with_pairs"_a, "n_threads"_a);
  module.def(
      "gibbs_moments",
      [](const AnyMachine& machine, const GibbsPlan& plan, bool with_pairs, int n_threads) {
        return to_tuple(run_released(
            n_threads, [&](auto& run) { return gibbs_moments(machine, plan, with_pairs, run); }));
      },
      "machine"_a, "plan"_a, "with_pairs"_a, "n_threads"_a);
  module.def(
      "sample",
      [](const AnyMachine& machine, const GibbsPlan& plan, VectorView<int64_t> columns,
         Eigen::Ref<Matrix<int8_t>> samples, int n_threads) {
        run_released(n_threads, [&](auto& run) { sample(machine, plan, columns, samples, run); });
      },
      "machine"_a, "plan"_a, "columns"_a, "samples"_a, "n_threads"_a);
}

void bind_sparse(py::module_& module) {
  py::class_<SparseMachine>(module, "SparseMachine", py::module_local())
      .def(py::init([](VectorView<int64_t> starts, VectorView<int32_t> columns,
                       VectorView<double> values, MatrixView<double> biases, Coding coding,
                       double temperature) {
             return SparseMachine({starts, columns, values}, biases, coding, temperature);
           }),
           "starts"_a, "columns"_a, "values"_a, "biases"_a, "coding"_a, "temperature"_a);
  bind_for<SparseMachine>(module);
}

}  // namespace

void bind_boltzmann(py::module_& module) {
  module.attr("MOST_ENUMERATED_UNITS") = kMostEnumeratedUnits;
  py::enum_<Coding>(module, "Coding", py::module_local())
      .value("binary", Coding::kBinary)
      .value("spin", Coding::kSpin);
  py::enum_<Status>(module, "Status", py::module_local())
      .value("converged", Status::kConverged)
      .value("not_converged", Status::kNotConverged)
      .value("singular", Status::kSingular)
      .value("impossible", Status::kImpossible)
      .value("not_mixed", Status::kNotMixed);
  py::enum_<Approximation>(module, "Approximation", py::module_local())
      .value("mean_field", Approximation::kMeanField)
      .value("linear_response", Approximation::kLinearResponse)
      .value("tap", Approximation::kTap);
  py::enum_<SweepKernel>(module, "SweepKernel", py::module_local())
      .value("fastest", SweepKernel::kFastest)
      .value("flip", SweepKernel::kFlip)
      .value("lookup", SweepKernel::kLookup);

  py::class_<Machine>(module, "Machine", py::module_local())
      .def(py::init<MatrixView<double>, MatrixView<double>, Coding, double>(), "weights"_a,
           "biases"_a, "coding"_a, "temperature"_a);
  py::class_<MeanFieldPlan>(module, "MeanFieldPlan", py::module_local())
      .def(py::init<Approximation, Index, double, Matrix<double>>(), "approximation"_a,
           "max_sweeps"_a, "tolerance"_a, "restarts"_a);
  py::class_<GibbsPlan>(module, "GibbsPlan", py::module_local())
      .def(py::init<Index, Index, Index, Index, uint64_t, Matrix<uint8_t>, SweepKernel>(),
           "n_samples"_a, "n_chains"_a, "burn_in"_a, "thin"_a, "seed"_a, "initial"_a,
           "kernel"_a = SweepKernel::kFastest);

  py::class_<ParticlePlan>(module, "ParticlePlan", py::module_local())
      .def(py::init<Index, Index, Index, bool, uint64_t>(), "n_summed"_a, "most_exact_units"_a,
           "n_particles"_a, "keep_heaviest"_a, "seed"_a);

  module.def(
      "listed_moments",
      [](MatrixView<double> couplings, MatrixView<double> fields, MatrixView<double> states,
         VectorView<int64_t> observed, VectorView<double> counts, int n_threads) {
        auto result = run_released(n_threads, [&](auto& run) {
          return listed_moments(couplings, fields, states, observed, counts, run);
        });
        return py::make_tuple(std::move(result.log_partitions), std::move(result.means),
                              std::move(result.pair_sums));
      },
      "couplings"_a, "fields"_a, "states"_a, "observed"_a, "counts"_a, "n_threads"_a);
  module.def(
      "run_particles",
      [](MatrixView<double> couplings, MatrixView<double> fields, MatrixView<int8_t> known,
         const ParticlePlan& plan, int n_threads) {
        auto result = run_released(n_threads, [&](auto& run) {
          return run_particles(couplings, fields, known, plan, run);
        });
        return py::make_tuple(std::move(result.log_partitions), std::move(result.means),
                              std::move(result.modes));
      },
      "couplings"_a, "fields"_a, "known"_a, "plan"_a, "n_threads"_a);
  module.def(
      "log_partition",
      [](const Machine& machine, int n_threads) {
        return run_released(n_threads, [&](auto& run) { return log_partition(machine, run); });
      },
      "machine"_a, "n_threads"_a);
  module.def(
      "exact_moments",
      [](const Machine& machine, bool with_pairs, int n_threads) {
        return to_tuple(run_released(
            n_threads, [&](auto& run) { return exact_moments(machine, with_pairs, run); }));
      },
      "machine"_a, "with_pairs"_a, "n_threads"_a);
  bind_for<Machine>(module);
  bind_sparse(module);
}

}  // namespace shoal::bindings
