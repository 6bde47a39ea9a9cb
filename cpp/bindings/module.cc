// The entry points. This file is compiled once and linked into every instruction set's module, so
// it defines all their names, and Python calls the one that matches the module's file.
#include "bindings/bindings.h"
#include "shoal/losses.h"
#include "shoal/vector_bits.h"

namespace shoal::bindings {
namespace {

void bind_everything(py::module_& module) {
  module.attr("VECTOR_BITS") = vector_bits();
  py::class_<Loss>(module, "Loss", py::module_local())
      .def(py::init<std::string_view, double, Vector<double>>(), "name"_a, "parameter"_a,
           "scales"_a);
  bind_additive(module);
  bind_boltzmann(module);
  bind_annealing(module);  // A class must be bound before a signature can name it.
  bind_neural(module);
  bind_fourier(module);
  bind_spins(module);
  bind_optimize(module);
  bind_constrained(module);
  bind_mixed(module);
  bind_ordinal(module);
  bind_signals(module);
}

}  // namespace
}  // namespace shoal::bindings

PYBIND11_MODULE(_core_baseline, module) { shoal::bindings::bind_everything(module); }
PYBIND11_MODULE(_core_avx2, module) { shoal::bindings::bind_everything(module); }
PYBIND11_MODULE(_core_avx512, module) { shoal::bindings::bind_everything(module); }
