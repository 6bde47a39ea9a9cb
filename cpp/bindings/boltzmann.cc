#include "bindings/bindings.h"
#include "shoal/boltzmann/enumeration.h"
#include "shoal/boltzmann/gibbs.h"
#include "shoal/boltzmann/listed_states.h"
#include "shoal/boltzmann/mean_field.h"
#include "shoal/boltzmann/particles.h"
#include "shoal/boltzmann/sparse/annealer.h"
#include "shoal/boltzmann/sparse/recombine.h"

namespace shoal::bindings {

using namespace boltzmann;
using namespace py::literals;

namespace {

py::tuple to_tuple(Moments moments) {
  return py::make_tuple(std::move(moments.means), std::move(moments.pairs),
                        std::move(moments.status), std::move(moments.log_partitions));
}

// What dense and sparse machines both do.
template <class AnyMachine>
void bind_for(py::module_& module) {
  module.def("approximate_moments", [](const AnyMachine& machine, const MeanFieldPlan& plan,
                                       bool with_pairs, int n_threads) {
    return to_tuple(run_released(
        n_threads, [&](auto& run) { return approximate_moments(machine, plan, with_pairs, run); }));
  });
  module.def("gibbs_moments",
             [](const AnyMachine& machine, const GibbsPlan& plan, bool with_pairs, int n_threads) {
               return to_tuple(run_released(n_threads, [&](auto& run) {
                 return gibbs_moments(machine, plan, with_pairs, run);
               }));
             });
  module.def(
      "sample", [](const AnyMachine& machine, const GibbsPlan& plan, VectorView<int64_t> columns,
                   Eigen::Ref<Matrix<int8_t>> samples, int n_threads) {
        run_released(n_threads, [&](auto& run) { sample(machine, plan, columns, samples, run); });
      });
}

void bind_sparse(py::module_& module) {
  py::class_<SparseMachine>(module, "SparseMachine", py::module_local())
      .def(py::init([](VectorView<int64_t> starts, VectorView<int32_t> columns,
                       VectorView<double> values, MatrixView<double> biases, Coding coding,
                       double temperature) {
        return SparseMachine({starts, columns, values}, biases, coding, temperature);
      }));
  bind_for<SparseMachine>(module);
  py::class_<Annealer>(module, "Annealer", py::module_local())
      .def(py::init(&Annealer::of))
      .def_readonly("chains_per_batch", &Annealer::chains_per_batch)
      .def_readonly("is_rounded", &Annealer::is_rounded)
      .def("start", &Annealer::start)
      .def("states", &Annealer::states)
      .def("sweep",
           [](Annealer& annealer, VectorView<double> betas, int n_threads) {
             run_released(n_threads, [&](auto& run) { annealer.sweep(betas, run); });
           })
      .def("quench", [](Annealer& annealer, Index most_sweeps, int n_threads) {
        run_released(n_threads, [&](auto& run) { annealer.quench(most_sweeps, run); });
      });
  module.def("recombine", [](const SparseMachine& machine, Eigen::Ref<Vector<uint8_t>> best,
                             MatrixView<uint8_t> others) {
    return run_released(1, [&](auto& run) { return recombine(machine, best, others, run); });
  });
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
      .def(py::init<MatrixView<double>, MatrixView<double>, Coding, double>());
  py::class_<MeanFieldPlan>(module, "MeanFieldPlan", py::module_local())
      .def(py::init<Approximation, Index, double, Matrix<double>>());
  py::class_<GibbsPlan>(module, "GibbsPlan", py::module_local())
      .def(py::init<Index, Index, Index, Index, uint64_t, Matrix<uint8_t>, SweepKernel>(),
           "n_samples"_a, "n_chains"_a, "burn_in"_a, "thin"_a, "seed"_a, "initial"_a,
           "kernel"_a = SweepKernel::kFastest);

  py::class_<ParticlePlan>(module, "ParticlePlan", py::module_local())
      .def(py::init<Index, Index, Index, bool, uint64_t>(), "n_summed"_a, "most_exact_units"_a,
           "n_particles"_a, "keep_heaviest"_a, "seed"_a);

  module.def("listed_moments",
             [](MatrixView<double> couplings, MatrixView<double> fields, MatrixView<double> states,
                VectorView<int64_t> observed, VectorView<double> counts, int n_threads) {
               auto result = run_released(n_threads, [&](auto& run) {
                 return listed_moments(couplings, fields, states, observed, counts, run);
               });
               return py::make_tuple(std::move(result.log_partitions), std::move(result.means),
                                     std::move(result.pair_sums));
             });
  module.def("run_particles", [](MatrixView<double> couplings, MatrixView<double> fields,
                                 MatrixView<int8_t> known, const ParticlePlan& plan,
                                 int n_threads) {
    auto result = run_released(
        n_threads, [&](auto& run) { return run_particles(couplings, fields, known, plan, run); });
    return py::make_tuple(std::move(result.log_partitions), std::move(result.means),
                          std::move(result.modes));
  });
  module.def("log_partition", [](const Machine& machine, int n_threads) {
    return run_released(n_threads, [&](auto& run) { return log_partition(machine, run); });
  });
  module.def("exact_moments", [](const Machine& machine, bool with_pairs, int n_threads) {
    return to_tuple(run_released(
        n_threads, [&](auto& run) { return exact_moments(machine, with_pairs, run); }));
  });
  bind_for<Machine>(module);
  bind_sparse(module);
}

}  // namespace shoal::bindings
