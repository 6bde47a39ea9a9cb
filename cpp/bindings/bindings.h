// What the binding files share. A binding names and converts its arguments, releases the GIL and
// makes one call. Classes are module-local, because each instruction set has its own module.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>

#include <thread>

#include "shoal/parallel.h"

namespace shoal::bindings {

namespace py = pybind11;
using namespace py::literals;

// Like py::gil_scoped_release, but safe in a daemon thread while Python exits. Before 3.14, Python
// ends such a thread by unwinding it, which aborts the process. This parks it, as 3.14 does.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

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
  const ReleasedGil released;
  return function(execution);
}

void bind_additive(py::module_& module);
void bind_annealing(py::module_& module);
void bind_boltzmann(py::module_& module);
void bind_constrained(py::module_& module);
void bind_mixed(py::module_& module);
void bind_neural(py::module_& module);
void bind_fourier(py::module_& module);
void bind_spins(py::module_& module);
void bind_optimize(py::module_& module);
void bind_ordinal(py::module_& module);
void bind_signals(py::module_& module);

}  // namespace shoal::bindings
