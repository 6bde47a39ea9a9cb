#include "bindings/bindings.h"
#include "shoal/simd.h"

PYBIND11_MODULE(SHOAL_MODULE, module) {
  module.attr("VECTOR_BITS") = 8 * shoal::simd::kBytes;
  shoal::bindings::bind_additive(module);
  shoal::bindings::bind_boltzmann(module);
  shoal::bindings::bind_ensemble(module);
  shoal::bindings::bind_fourier(module);
  shoal::bindings::bind_ising(module);
  shoal::bindings::bind_ordinal(module);
  shoal::bindings::bind_signals(module);
}
