#include "shoal/vector_bits.h"

#include "shoal/simd.h"

namespace shoal {

int vector_bits() { return 8 * simd::kBytes; }

}  // namespace shoal
