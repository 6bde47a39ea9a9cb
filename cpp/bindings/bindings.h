// What the binding files share. A binding converts its arguments, releases the GIL and makes one
// call. Classes are module-local, because each instruction set has its own module.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>

#include "shoal/parallel.h"

namespace shoal::bindings {

namespace py = pybind11;

// Returns function(execution), computed without the GIL. Ctrl-C interrupts it.
template <class Function>
auto run_released(int n_threads, Function function) {
  const auto threading = py::module_::import("threading");
  std::function<void()> poll;
  // Only Python's main thread handles signals.
  if (threading.attr("main_thread")().attr("ident").cast<unsigned long>() ==
      PyThread_get_thread_ident()) {
    poll = [] {
      const py::gil_scoped_acquire gil;
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    };
  }
  const Execution execution(n_threads, poll);
  const py::gil_scoped_release no_gil;
  return function(execution);
}

void bind_boltzmann(py::module_& module);
void bind_fourier(py::module_& module);

}  // namespace shoal::bindings
