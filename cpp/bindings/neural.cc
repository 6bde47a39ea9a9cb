#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "shoal/neural/ensemble.h"

namespace shoal::bindings {

void bind_neural(py::module_& module) {
  using neural::LabelSets, neural::Recipe, neural::Shape;

  py::class_<Shape>(module, "NetworkShape", py::module_local())
      .def(py::init<Index, Index, VectorView<int64_t>, VectorView<int64_t>, Index>(), "n_curves"_a,
           "n_nodes"_a, "n_levels"_a, "widths"_a, "n_outputs"_a);
  py::class_<Recipe>(module, "NetworkRecipe", py::module_local())
      .def(py::init<Matrix<float>, Matrix<float>, Vector<float>, Vector<float>, Index, float, float,
                    float, float, float>(),
           "waves"_a, "base"_a, "speeds"_a, "decays"_a, "batch_size"_a, "momentum"_a,
           "square_decay"_a, "average_decay"_a, "dropout"_a, "smoothing"_a);
  py::class_<LabelSets>(module, "LabelSets", py::module_local())
      .def(py::init<MatrixView<float>, VectorView<float>, float>(), "sets"_a, "offsets"_a,
           "local_weight"_a);
  module.def(
      "predict_networks",
      [](const Shape& shape, MatrixView<float> weights, MatrixView<float> positions,
         int n_threads) {
        return run_released(n_threads,
                            [&](auto& run) { return predict(shape, weights, positions, run); });
      },
      "shape"_a, "weights"_a, "positions"_a, "n_threads"_a);
  module.def(
      "train_networks",
      [](const Shape& shape, const Recipe& recipe, MatrixView<float> positions,
         VectorView<float> targets, VectorView<float> weights, VectorView<float> offsets,
         std::variant<const Loss*, const LabelSets*> loss, MatrixView<int64_t> rows,
         VectorView<float> rates, VectorView<uint32_t> seeds, Eigen::Ref<Matrix<float>> state,
         int n_threads) {
        run_released(n_threads, [&](auto& run) {
          train(shape, recipe, {positions, targets, weights, offsets, loss}, {rows, rates, seeds},
                state, run);
        });
      },
      "shape"_a, "recipe"_a, "positions"_a, "targets"_a, "weights"_a, "offsets"_a, "loss"_a,
      "rows"_a, "rates"_a, "seeds"_a, "state"_a, "n_threads"_a);
}

}  // namespace shoal::bindings
