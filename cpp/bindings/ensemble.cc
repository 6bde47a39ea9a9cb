#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "shoal/ensemble/members.h"

namespace shoal::bindings {

void bind_ensemble(py::module_& module) {
  using ensemble::LabelSets, ensemble::Recipe, ensemble::Shape;

  py::class_<Shape>(module, "MemberShape", py::module_local())
      .def(py::init<Index, Index, VectorView<int64_t>, VectorView<int64_t>, Index>());
  py::class_<Recipe>(module, "MemberRecipe", py::module_local())
      .def(py::init<Matrix<float>, Matrix<float>, Vector<float>, Vector<float>, Index, float, float,
                    float, float, float>());
  py::class_<LabelSets>(module, "LabelSets", py::module_local())
      .def(py::init<MatrixView<float>, VectorView<float>, float>());
  module.def("predict_members", [](const Shape& shape, MatrixView<float> weights,
                                   MatrixView<float> positions, int n_threads) {
    return run_released(n_threads,
                        [&](auto& run) { return predict(shape, weights, positions, run); });
  });
  module.def("train_members",
             [](const Shape& shape, const Recipe& recipe, MatrixView<float> positions,
                VectorView<float> targets, VectorView<float> weights, VectorView<float> offsets,
                std::variant<const Loss*, const LabelSets*> loss, MatrixView<int64_t> rows,
                VectorView<float> rates, VectorView<uint32_t> seeds,
                Eigen::Ref<Matrix<float>> state, int n_threads) {
               run_released(n_threads, [&](auto& run) {
                 train(shape, recipe, {positions, targets, weights, offsets, loss},
                       {rows, rates, seeds}, state, run);
               });
             });
}

}  // namespace shoal::bindings
