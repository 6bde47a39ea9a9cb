#include "bindings/bindings.h"
#include "shoal/annealing/constrained/chains.h"

namespace shoal::bindings {

void bind_constrained(py::module_& parent) {
  using namespace annealing::constrained;
  using Numbers = Vector<double>;
  using Places = Vector<int32_t>;
  auto module = parent.def_submodule("constrained");
  module.attr("BATCH_MOVES") = kBatchMoves;

  py::class_<Sparse>(module, "Sparse", py::module_local())
      .def(py::init<Vector<int64_t>, Places, Numbers>(), "starts"_a, "columns"_a, "values"_a);
  py::class_<Objective>(module, "Objective", py::module_local())
      .def(py::init<Numbers, Numbers, Sparse>(), "linear"_a, "squares"_a, "couplings"_a);
  py::class_<Groups>(module, "Groups", py::module_local())
      .def(py::init<Places, Places, Places, Places, Places>(), "starts"_a, "counts"_a, "blocks"_a,
           "is_permutation"_a, "labels"_a);
  py::class_<Rows>(module, "Rows", py::module_local())
      .def(py::init<Numbers, Numbers, Numbers, Places, Numbers, Sparse, Sparse, Sparse, Places,
                    Vector<int64_t>>(),
           "lows"_a, "highs"_a, "tolerances"_a, "powers"_a, "costs"_a, "by_variable"_a, "by_row"_a,
           "products"_a, "product_rows"_a, "product_entries"_a);
  py::class_<Problem>(module, "Problem", py::module_local())
      .def(py::init<Numbers, Numbers, Objective, Groups, Sparse, Rows>(), "lower"_a, "upper"_a,
           "objective"_a, "groups"_a, "conflicts"_a, "rows"_a);
  py::class_<Chains>(module, "Chains", py::module_local())
      .def(py::init<Problem, uint64_t>(), "problem"_a, "seed"_a)
      .def(py::init<Matrix<double>, uint64_t>(), "distances"_a, "seed"_a)
      .def("start", &Chains::start, "states"_a, "warmths"_a)
      .def(
          "run",
          [](Chains& chains, Index n_batches, VectorView<double> acceptances, double agility,
             double weight_rate, int n_threads) {
            run_released(n_threads, [&](auto& run) {
              chains.run(n_batches, acceptances, agility, weight_rate, run);
            });
          },
          "n_batches"_a, "acceptances"_a, "agility"_a, "weight_rate"_a, "n_threads"_a)
      .def("states", &Chains::states)
      .def("scores", &Chains::scores);
}

}  // namespace shoal::bindings
