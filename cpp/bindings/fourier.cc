#include <memory>
#include <utility>

#include "bindings/bindings.h"
#include "shoal/fourier/dense_rows.h"
#include "shoal/fourier/pass.h"
#include "shoal/fourier/sparse_rows.h"

namespace shoal::bindings {

using namespace fourier;
using namespace py::literals;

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
  rows.def("predict", [](const Rows<T>& x, const Shape& shape, VectorView<T> parameters,
                         int n_threads) {
    return run_released(n_threads, [&](auto& run) { return predict(x, shape, parameters, run); });
  });
  rows.def("loss_and_gradient", [](const Rows<T>& x, Loss loss, VectorView<int32_t> labels,
                                   MatrixView<T> values, VectorView<T> weights, const Shape& shape,
                                   VectorView<T> parameters, int n_threads) {
    auto result = run_released(n_threads, [&](auto& run) {
      return loss_and_gradient<T>(x, {loss, labels, values, weights}, shape, parameters, run);
    });
    return py::make_tuple(result.loss, std::move(result.gradient));
  });
}

}  // namespace

void bind_fourier(py::module_& module) {
  py::enum_<Loss>(module, "Loss", py::module_local())
      .value("squared", Loss::kSquared)
      .value("cross_entropy", Loss::kCrossEntropy);
  py::class_<Shape>(module, "Shape", py::module_local())
      .def(py::init<Index, Index, Index, Index>());
  py::class_<Scaling>(module, "Scaling", py::module_local())
      .def(py::init<Vector<double>, Vector<double>>());
  bind_rows<float>(module, "Rows32");
  bind_rows<double>(module, "Rows64");
}

}  // namespace shoal::bindings
