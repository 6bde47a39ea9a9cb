// The module that says which kernels this processor can run. It is built for the baseline alone.
#include <Python.h>

#include "bindings/cpu.h"

namespace {

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_cpu", nullptr, 0, nullptr, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__cpu() {
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddStringConstant(module, "BEST", best_instruction_set()) < 0) {
    Py_CLEAR(module);
  }
  return module;
}
