#include "shoal/fourier/pass.h"

#include <algorithm>
#include <optional>

#include "shoal/fourier/head.h"

namespace shoal::fourier {
namespace {

// What both passes share: the packed frequencies, the chunks, and each thread's scratch memory.
template <class T>
class Pass {
 public:
  Pass(const Rows<T>& rows, const Shape& shape, VectorView<T> parameters,
       const Execution& execution)
      : rows_(rows),
        shape_(checked(shape, rows, parameters)),
        head_parameters_(parameters.data() + shape.n_frequencies()),
        packed_(rows.pack(
            Eigen::Map<const Matrix<T>>(parameters.data(), shape.n_cosines(), shape.n_inputs))),
        chunks_(cut_chunks()),
        team_(execution, std::ssize(chunks_) - 1, cycles()),
        workspaces_(team_.n_workers()) {}

  Team& team() { return team_; }
  Index n_packed() const { return std::ssize(packed_); }

  // Calls visit(head, first row, count, z) for each block, and returns the head that it used.
  template <class Visit>
  Head<T>& run_chunk(Index chunk, Worker& worker, T* gradient, const Visit& visit) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    Workspace& workspace = workspaces_[worker.index()];
    if (!workspace.head) workspace.head.emplace(shape_, head_parameters_);
    const typename Rows<T>::Visit block = [&](Index first, Index count, T* z) {
      visit(*workspace.head, first, count, z);
      worker.checkpoint(kBlockRows * head_cycles_per_row());
    };
    for (Index tile = chunks_[chunk]; tile < chunks_[chunk + 1]; ++tile) {
      rows_.run_tile(tile, shape_.n_cosines(), packed_.data(), block, gradient, workspace.scratch,
                     worker);
    }
    return *workspace.head;
  }

 private:
  struct Workspace {
    std::optional<Head<T>> head;
    simd::Buffer<T> scratch;
  };

  static Shape checked(const Shape& shape, const Rows<T>& rows, VectorView<T> parameters) {
    require(std::min({shape.n_inputs, shape.n_units, shape.n_elements, shape.n_outputs}) >= 1,
            "every size of the network must be positive");
    require(rows.n_inputs() == shape.n_inputs, "the rows must have one column for each input");
    require(parameters.size() == shape.n_parameters(), "parameters must match the network's shape");
    return shape;
  }

  double head_cycles_per_row() const {
    return 2.0 * shape_.n_cosines() + 0.25 * shape_.n_units * shape_.n_outputs + 10;
  }
  double cycles() const {
    return rows_.n_rows() * head_cycles_per_row() + rows_.n_entries() * (shape_.n_cosines() / 8.0);
  }

  // Chunks are short enough for float sums to stay accurate, and taper so that the threads finish
  // together, but none is so short that adding its gradient to the total is a large cost.
  std::vector<Index> cut_chunks() const {
    const Index n_tiles = ceil_div(rows_.n_rows(), rows_.tile_rows());
    const double share = 40.0 * (n_packed() + 4 * shape_.n_head_parameters()) / (cycles() + 1);
    const Index least = std::max<Index>(1, std::min(share, 1.0) * n_tiles);
    std::vector<Index> starts{0};
    while (const Index left = n_tiles - starts.back()) {
      const Index size = std::max(least, std::min(left / 8, 4096 / rows_.tile_rows()));
      starts.push_back(starts.back() + std::min(size, left));
    }
    return starts;
  }

  const Rows<T>& rows_;
  Shape shape_;
  const T* head_parameters_;
  simd::Buffer<T> packed_;
  std::vector<Index> chunks_;  // the first tile of each, and then the end
  Team team_;
  std::vector<Workspace> workspaces_;
};

}  // namespace

template <class T>
Matrix<T> predict(const Rows<T>& rows, const Shape& shape, VectorView<T> parameters,
                  const Execution& execution) {
  Pass<T> pass(rows, shape, parameters, execution);
  Matrix<T> outputs(rows.n_rows(), shape.n_outputs);
  pass.team().for_each([&](Index chunk, Worker& worker) {
    pass.run_chunk(chunk, worker, nullptr, [&](Head<T>& head, Index first, Index count, T* z) {
      outputs.middleRows(first, count) = head.forward(z).leftCols(count).transpose();
    });
  });
  return outputs;
}

template <class T>
Matrix<T> project(const Rows<T>& rows, MatrixView<T> directions, const Execution& execution) {
  const Index n = directions.rows();
  require(n >= 1 && directions.cols() == rows.n_inputs(), "each direction must span the inputs");
  const simd::Buffer<T> packed = rows.pack(directions);
  Matrix<T> result(rows.n_rows(), n);
  const typename Rows<T>::Visit keep = [&](Index first, Index count, T* z) {
    result.middleRows(first, count) = Block<T>::Map(z, n, kBlockRows).leftCols(count).transpose();
  };
  Team team(execution, ceil_div(rows.n_rows(), rows.tile_rows()), rows.n_entries() * (n / 16.0));
  std::vector<simd::Buffer<T>> scratch(team.n_workers());
  team.for_each([&](Index tile, Worker& worker) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    rows.run_tile(tile, n, packed.data(), keep, nullptr, scratch[worker.index()], worker);
  });
  return result;
}

template <class T>
LossAndGradient loss_and_gradient(const Rows<T>& rows, const Targets<T>& targets,
                                  const Shape& shape, VectorView<T> parameters,
                                  const Execution& execution) {
  Pass<T> pass(rows, shape, parameters, execution);
  targets.check(rows.n_rows(), shape.n_outputs);
  // Gradients are gathered as the packed frequencies, then the head's parameters.
  const Index n_head = shape.n_head_parameters(), size = pass.n_packed() + n_head;
  struct Part {
    double loss;
    simd::Buffer<T> gradient;
  };
  std::vector<Part> parts(pass.team().n_slots());
  LossAndGradient result;
  Vector<double> total = Vector<double>::Zero(size);

  pass.team().reduce(
      [&](Index chunk, int slot, Worker& worker) {
        auto& gradient = parts[slot].gradient;
        gradient.assign(size, T{0});
        double loss = 0;
        const auto visit = [&](Head<T>& head, Index first, Index count, T* z) {
          loss += targets.differentiate(first, count, head.forward(z));
          head.backward(z);
        };
        pass.run_chunk(chunk, worker, gradient.data(), visit)
            .take_gradient(&gradient[pass.n_packed()]);
        parts[slot].loss = loss;
      },
      [&](Index, int slot) {
        result.loss += parts[slot].loss;
        const T* part = parts[slot].gradient.data();
        for (Index i = 0; i < size; ++i) total[i] += part[i];
      });

  result.gradient.resize(shape.n_parameters());
  rows.unpack(total.data(), Eigen::Map<Matrix<double>>(result.gradient.data(), shape.n_cosines(),
                                                       shape.n_inputs));
  result.gradient.tail(n_head) = total.tail(n_head);
  return result;
}

template Matrix<float> project(const Rows<float>&, MatrixView<float>, const Execution&);
template Matrix<double> project(const Rows<double>&, MatrixView<double>, const Execution&);
template Matrix<float> predict(const Rows<float>&, const Shape&, VectorView<float>,
                               const Execution&);
template Matrix<double> predict(const Rows<double>&, const Shape&, VectorView<double>,
                                const Execution&);
template LossAndGradient loss_and_gradient(const Rows<float>&, const Targets<float>&, const Shape&,
                                           VectorView<float>, const Execution&);
template LossAndGradient loss_and_gradient(const Rows<double>&, const Targets<double>&,
                                           const Shape&, VectorView<double>, const Execution&);

}  // namespace shoal::fourier
