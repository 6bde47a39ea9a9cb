#include "bindings/bindings.h"
#include "shoal/optimize/adam.h"

namespace shoal::bindings {

void bind_optimize(py::module_& module) {
  module.def("adam_step", &optimize::adam_step, "parameters"_a, "means"_a, "squares"_a,
             "gradient"_a, "rates"_a, "momentum"_a, "decay"_a);
}

}  // namespace shoal::bindings
