// How training rows are moved before the network sees them.
#pragma once

#include <cstdint>

namespace shoal::fourier {

// A row x becomes y = x + noise * N(0, I), and then y + margin * v / sqrt(|v|^2 + 1e-8), where v is
// the gradient at y of logsumexp(the wrong classes' outputs) - the right class's output.
struct Perturbation {
  double noise = 0, margin = 0;
  bool is_step_constant = false;  // leaves out the gradient through v, for half the work
  uint64_t seed = 0;
};

}  // namespace shoal::fourier
