// Lets code that is compiled once ask which kernels it has been linked with.
#pragma once

namespace shoal {

// The width of the kernels' vectors.
int vector_bits();

}  // namespace shoal
