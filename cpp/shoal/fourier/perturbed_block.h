// The loss and gradient of one block of rows, moved by noise and then towards a wrong class.
#pragma once

#include <cstdint>
#include <span>

#include "shoal/fourier/head.h"
#include "shoal/fourier/perturbation.h"
#include "shoal/fourier/row_reader.h"
#include "shoal/fourier/targets.h"

namespace shoal::fourier {

// Parameters and gradients in the usual order, with each row of frequencies padded with zeros.
template <class T>
struct Padded {
  explicit Padded(const Shape& shape_)
      : shape(shape_), width(round_up(shape.n_inputs, simd::kLanes<T>)) {}

  Index n_frequencies() const { return shape.n_cosines() * width; }
  Index size() const { return n_frequencies() + shape.n_head_parameters(); }

  simd::Buffer<T> pad(VectorView<T> parameters) const {
    require(parameters.size() == shape.n_parameters(), "parameters must match the network's shape");
    simd::Buffer<T> padded(size());
    for (Index e = 0; e < shape.n_cosines(); ++e) {
      std::copy_n(parameters.data() + e * shape.n_inputs, shape.n_inputs, &padded[e * width]);
    }
    std::copy_n(parameters.data() + shape.n_frequencies(), shape.n_head_parameters(),
                &padded[n_frequencies()]);
    return padded;
  }

  template <class U>
  Vector<U> unpad(const U* padded) const {
    Vector<U> plain(shape.n_parameters());
    for (Index e = 0; e < shape.n_cosines(); ++e) {
      std::copy_n(padded + e * width, shape.n_inputs, &plain[e * shape.n_inputs]);
    }
    std::copy_n(padded + n_frequencies(), shape.n_head_parameters(), &plain[shape.n_frequencies()]);
    return plain;
  }

  Shape shape;
  Index width;
};

// One thread's scratch memory. The arguments must outlive it, and `parameters` may change.
template <class T>
class PerturbedBlock {
 public:
  PerturbedBlock(const RowReader<T>& rows, const Targets<T>& targets, const Padded<T>& layout,
                 const Perturbation& perturbation, const T* parameters);

  // Throws std::invalid_argument unless these fit together.
  static void check(const RowReader<T>& rows, const Targets<T>& targets, const Shape& shape,
                    const Perturbation& perturbation);
  static double cycles(const Shape& shape, const Perturbation& perturbation);

  // Returns the weighted loss of at most kBlockRows rows, and writes or adds its gradient. The
  // noise depends on the seed and `draw` alone.
  double run(std::span<const Index> rows, uint64_t draw, bool add, T* gradient);

 private:
  using Row = Eigen::Array<T, 1, kBlockRows>;

  void read(std::span<const Index> rows, uint64_t draw);
  void step_towards_wrong_classes(const Block<T>& outputs, Index count);
  void differentiate_step(T* gradient);
  void times_frequencies(const Block<T>& inputs, Block<T>& out) const;
  void to_inputs(const Block<T>& slopes, Block<T>& out) const;
  void add_outer(const Block<T>& slopes, const Block<T>& inputs, bool add, T* gradient);

  const RowReader<T>& rows_;
  const Targets<T>& targets_;
  Padded<T> layout_;
  Perturbation perturbation_;
  const T* parameters_;
  Head<T> head_, moved_head_;
  Vector<int32_t> labels_;
  Matrix<T> values_;
  Vector<T> weights_;
  simd::Buffer<T> by_row_;
  Block<T> x_, z_;
  // With a margin: the softmax of the wrong classes, and that less the right one; its slopes in z;
  // the unit step, and the length that it was divided by; and the moved rows.
  Block<T> wrong_classes_, lead_, slopes_, step_, moved_x_, moved_z_;
  Row lengths_;
};

}  // namespace shoal::fourier
