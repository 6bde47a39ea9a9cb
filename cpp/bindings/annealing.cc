#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "shoal/annealing/annealer.h"
#include "shoal/annealing/colouring.h"
#include "shoal/annealing/recombine.h"

namespace shoal::bindings {

void bind_annealing(py::module_& module) {
  using annealing::Annealer, annealing::recombine, annealing::Rule, boltzmann::SparseMachine;

  py::class_<Rule>(module, "Rule", py::module_local())
      .def(py::init<bool, bool>(), "is_gibbs"_a, "is_shuffled"_a);
  py::class_<Annealer>(module, "Annealer", py::module_local())
      .def(py::init(&Annealer::of), "machine"_a, "may_round"_a, "seed"_a)
      .def_readonly("chains_per_batch", &Annealer::chains_per_batch)
      .def_readonly("is_rounded", &Annealer::is_rounded)
      .def("start", &Annealer::start, "states"_a)
      .def("states", &Annealer::states)
      .def(
          "sweep",
          [](Annealer& annealer, VectorView<double> betas, int n_threads,
             std::optional<Rule> rule) {
            run_released(n_threads,
                         [&](auto& run) { annealer.sweep(betas, rule.value_or(Rule()), run); });
          },
          "betas"_a, "n_threads"_a, "rule"_a = py::none())
      .def(
          "quench",
          [](Annealer& annealer, Index most_sweeps, int n_threads) {
            run_released(n_threads, [&](auto& run) { annealer.quench(most_sweeps, run); });
          },
          "most_sweeps"_a, "n_threads"_a);
  module.def("colour_graph", &annealing::colour_graph, "starts"_a, "neighbours"_a);
  module.def(
      "recombine",
      [](const SparseMachine& machine, Eigen::Ref<Vector<uint8_t>> best,
         MatrixView<uint8_t> others) {
        return run_released(1, [&](auto& run) { return recombine(machine, best, others, run); });
      },
      "machine"_a, "best"_a, "others"_a);
}

}  // namespace shoal::bindings
