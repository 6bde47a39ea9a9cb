#include <memory>
#include <utility>

#include "bindings/bindings.h"
#include "shoal/fourier/adam.h"
#include "shoal/fourier/dense_rows.h"
#include "shoal/fourier/pass.h"
#include "shoal/fourier/perturbed_pass.h"
#include "shoal/fourier/sparse_rows.h"
#include "shoal/rows/column_sums.h"

namespace shoal::bindings {

using namespace fourier;

namespace {

template <class Source>
StridedView<Source> view(const py::array_t<Source>& x) {
  constexpr Index kSize = sizeof(Source);
  require(x.ndim() == 2 && (x.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_),
          "x must be an aligned matrix");
  return {x.data(), x.shape(0), x.shape(1), {x.strides(0) / kSize, x.strides(1) / kSize}};
}

template <class T, class Source>
void bind_sources(py::class_<Rows<T>>& rows) {
  using Pointer = std::unique_ptr<Rows<T>>;
  rows.def_static(
      "dense",
      [](const py::array_t<Source>& x, const Scaling& scaling) -> Pointer {
        return std::make_unique<DenseRows<T, Source>>(view(x), scaling);
      },
      "x"_a.noconvert(), "scaling"_a);  // The caller keeps x alive.
  rows.def_static(
      "sparse",
      [](const py::array_t<Source>& x, const Scaling& scaling, bool for_gradient, int n_threads) {
        return run_released(n_threads, [&, x = view(x)](auto& run) -> Pointer {
          return std::make_unique<SparseRows<T>>(x, scaling, for_gradient, run);
        });
      },
      "x"_a.noconvert(), "scaling"_a, "for_gradient"_a, "n_threads"_a);
  rows.def_static(
      "csr",
      [](Index n_columns, VectorView<int64_t> row_starts, VectorView<int32_t> columns,
         VectorView<Source> values, const Scaling& scaling, bool for_gradient, int n_threads) {
        return run_released(n_threads, [&](auto& run) -> Pointer {
          const CsrView<Source> x{n_columns, row_starts, columns, values};
          return std::make_unique<SparseRows<T>>(x, scaling, for_gradient, run);
        });
      },
      "n_columns"_a, "row_starts"_a, "columns"_a, "values"_a.noconvert(), "scaling"_a,
      "for_gradient"_a, "n_threads"_a);
}

template <class T>
void bind_rows(py::module_& module, const char* name) {
  py::class_<Rows<T>> rows(module, name, py::module_local());
  bind_sources<T, float>(rows);
  bind_sources<T, double>(rows);
  rows.def(
      "predict",
      [](const Rows<T>& x, const Shape& shape, VectorView<T> parameters, int n_threads) {
        return run_released(n_threads,
                            [&](auto& run) { return predict(x, shape, parameters, run); });
      },
      "shape"_a, "parameters"_a, "n_threads"_a);
  rows.def(
      "project",
      [](const Rows<T>& x, MatrixView<T> directions, int n_threads) {
        return run_released(n_threads, [&](auto& run) { return project(x, directions, run); });
      },
      "directions"_a, "n_threads"_a);
  rows.def(
      "loss_and_gradient",
      [](const Rows<T>& x, const Loss& loss, VectorView<int32_t> labels, MatrixView<T> values,
         VectorView<T> weights, const Shape& shape, VectorView<T> parameters, int n_threads) {
        auto result = run_released(n_threads, [&](auto& run) {
          return loss_and_gradient<T>(x, {loss, labels, values, weights}, shape, parameters, run);
        });
        return py::make_tuple(result.loss, std::move(result.gradient));
      },
      "loss"_a, "labels"_a, "values"_a, "weights"_a, "shape"_a, "parameters"_a, "n_threads"_a);
}

// The caller keeps every array alive.
template <class T, class Source>
void bind_reader_sources(py::class_<RowReader<T>>& reader) {
  using Values = py::array_t<Source, py::array::c_style>;
  reader.def_static(
      "dense",
      [](const py::array_t<Source>& x, const Scaling& scaling) {
        return RowReader<T>(view(x), scaling);
      },
      "x"_a.noconvert(), "scaling"_a);
  reader.def_static(
      "csr",
      [](Index n_columns, const py::array_t<int64_t, py::array::c_style>& row_starts,
         const py::array_t<int32_t, py::array::c_style>& columns, const Values& values,
         const Scaling& scaling) {
        return RowReader<T>(row_starts.size() - 1, n_columns, row_starts.data(), columns.data(),
                            values.data(), scaling);
      },
      "n_columns"_a, "row_starts"_a.noconvert(), "columns"_a.noconvert(), "values"_a.noconvert(),
      "scaling"_a);
}

template <class T>
void bind_reader(py::module_& module, const char* name) {
  py::class_<RowReader<T>> reader(module, name, py::module_local());
  bind_reader_sources<T, float>(reader);
  bind_reader_sources<T, double>(reader);
  reader.def(
      "loss_and_gradient",
      [](const RowReader<T>& x, const Loss& loss, VectorView<int32_t> labels, MatrixView<T> values,
         VectorView<T> weights, const Shape& shape, const Perturbation& perturbation,
         VectorView<T> parameters, int n_threads) {
        auto result = run_released(n_threads, [&](auto& run) {
          return perturbed_loss<T>(x, {loss, labels, values, weights}, shape, parameters,
                                   perturbation, run);
        });
        return py::make_tuple(result.loss, std::move(result.gradient));
      },
      "loss"_a, "labels"_a, "values"_a, "weights"_a, "shape"_a, "perturbation"_a, "parameters"_a,
      "n_threads"_a);
  reader.def(
      "run_adam",
      [](const RowReader<T>& x, const Loss& loss, VectorView<int32_t> labels, MatrixView<T> values,
         VectorView<T> weights, const Shape& shape, const Perturbation& perturbation,
         const Epoch& epoch, Eigen::Ref<Matrix<T>> state, int n_threads) {
        return run_released(n_threads, [&](auto& run) {
          return run_adam<T>(x, {loss, labels, values, weights}, shape, perturbation, epoch, state,
                             run);
        });
      },
      "loss"_a, "labels"_a, "values"_a, "weights"_a, "shape"_a, "perturbation"_a, "epoch"_a,
      "state"_a, "n_threads"_a);
}

}  // namespace

void bind_fourier(py::module_& module) {
  py::class_<Shape>(module, "Shape", py::module_local())
      .def(py::init<Index, Index, Index, Index>(), "n_inputs"_a, "n_units"_a, "n_elements"_a,
           "n_outputs"_a);
  py::class_<Scaling>(module, "Scaling", py::module_local())
      .def(py::init<Vector<double>, Vector<double>>(), "shift"_a, "factor"_a);
  py::class_<Perturbation>(module, "Perturbation", py::module_local())
      .def(py::init<double, double, bool, uint64_t>(), "noise"_a, "margin"_a, "is_step_constant"_a,
           "seed"_a);
  py::class_<Epoch>(module, "Epoch", py::module_local())
      .def(py::init<Vector<int64_t>, Index, Vector<double>, Vector<double>, double>(), "order"_a,
           "batch_size"_a, "rates"_a, "momenta"_a, "decay"_a);
  module.def(
      "column_sums",
      [](MatrixView<float> x) {
        return run_released(1, [&](auto& run) { return rows::column_sums(x, run); });
      },
      "x"_a);
  bind_reader<float>(module, "RowReader32");
  bind_reader<double>(module, "RowReader64");
  bind_rows<float>(module, "Rows32");
  bind_rows<double>(module, "Rows64");
}

}  // namespace shoal::bindings
