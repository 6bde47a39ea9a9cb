#include "shoal/fourier/perturbed_block.h"

#include <bit>
#include <limits>
#include <numbers>

#include "shoal/fourier/sincos.h"
#include "shoal/product.h"
#include "shoal/random.h"

namespace shoal::fourier {
namespace {

// Box and Muller's method. Each of a block's rows has its own stream, whatever the vector width.
template <class T>
void add_noise(uint64_t seed, uint64_t draw, float deviation, Index n_inputs, Block<T>& x) {
  constexpr int kLanes = simd::kLanes<float>;
  using Floats = Eigen::Array<float, 1, kLanes>;
  for (Index first = 0; first < kBlockRows; first += kLanes) {
    uint32_t words[4][kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const auto stream = random_stream(seed, draw * kBlockRows + first + lane);
      for (int i = 0; i < 4; ++i) words[i][lane] = stream.state[i];
    }
    auto random = std::bit_cast<Xoshiro<simd::Vec<uint32_t>>>(words);
    for (Index j = 0; j < n_inputs; j += 2) {
      Floats radius, normals[2];
      const auto odd = simd::as<int32_t>(random.next() >> 8 | 1);
      simd::store(radius.data(), simd::to_float(odd) * 0x1p-24f);
      radius = deviation * (-2 * radius.log()).sqrt();
      const auto angle = simd::to_float(simd::as<int32_t>(random.next()));
      const auto [sin, cos] = fast_sincos<float>(angle * (std::numbers::pi_v<float> * 0x1p-31f));
      simd::store(normals[0].data(), sin * simd::load(radius.data()));
      simd::store(normals[1].data(), cos * simd::load(radius.data()));
      for (Index k = 0; k < 2 && j + k < n_inputs; ++k) {
        x.row(j + k).template segment<kLanes>(first).array() += normals[k].template cast<T>();
      }
    }
  }
}

// Eigen's colwise() would walk a row-major block down its columns.
template <class T>
Eigen::Array<T, 1, kBlockRows> dots(const Block<T>& a, const Block<T>& b) {
  Eigen::Array<T, 1, kBlockRows> sums = Eigen::Array<T, 1, kBlockRows>::Zero();
  for (Index i = 0; i < a.rows(); ++i) sums += a.row(i).array() * b.row(i).array();
  return sums;
}

}  // namespace

template <class T>
PerturbedBlock<T>::PerturbedBlock(const RowReader<T>& rows, const Targets<T>& targets,
                                  const Padded<T>& layout, const Perturbation& perturbation,
                                  const T* parameters)
    : rows_(rows),
      targets_(targets),
      layout_(layout),
      perturbation_(perturbation),
      parameters_(parameters),
      head_(layout.shape, parameters + layout.n_frequencies()),
      moved_head_(head_),
      labels_(targets.labels.size() ? kBlockRows : 0),
      values_(targets.values.rows() ? kBlockRows : 0, targets.values.cols()),
      weights_(targets.weights.size() ? kBlockRows : 0),
      by_row_(kBlockRows * layout.width),
      x_(Block<T>::Zero(layout.width, kBlockRows)),
      z_(layout.shape.n_cosines(), kBlockRows) {
  if (perturbation.margin == 0) return;
  step_ = moved_x_ = x_;
  slopes_ = moved_z_ = Block<T>::Zero(z_.rows(), kBlockRows);
}

template <class T>
void PerturbedBlock<T>::check(const RowReader<T>& rows, const Targets<T>& targets,
                              const Shape& shape, const Perturbation& perturbation) {
  require(std::min({shape.n_inputs, shape.n_units, shape.n_elements, shape.n_outputs}) >= 1,
          "every size of the network must be positive");
  require(rows.n_inputs == shape.n_inputs, "the rows must have one column for each input");
  targets.check(rows.n_rows, shape.n_outputs);
  require(perturbation.margin == 0 || (targets.labels.size() > 0 && shape.n_outputs > 1),
          "a margin needs labels of at least two classes");
}

template <class T>
double PerturbedBlock<T>::cycles(const Shape& shape, const Perturbation& perturbation) {
  return kBlockRows * shape.n_cosines() * (2 + shape.n_inputs / 12.0) *
         (perturbation.margin == 0 ? 1 : 2);
}

template <class T>
double PerturbedBlock<T>::run(std::span<const Index> rows, uint64_t draw, bool add, T* gradient) {
  const Index count = std::ssize(rows);
  const bool has_margin = perturbation_.margin != 0;
  read(rows, draw);
  times_frequencies(x_, z_);
  Block<T>* outputs = &head_.forward(z_.data());
  if (has_margin) {
    step_towards_wrong_classes(*outputs, count);
    times_frequencies(moved_x_, moved_z_);
    outputs = &moved_head_.forward(moved_z_.data());
  }
  const Targets<T> own{targets_.loss, labels_, values_, weights_};
  const double loss = own.differentiate(0, count, *outputs);

  Head<T>& head = has_margin ? moved_head_ : head_;
  Block<T>& z = has_margin ? moved_z_ : z_;
  T* head_gradient = gradient + layout_.n_frequencies();
  if (!add) std::fill_n(head_gradient, layout_.shape.n_head_parameters(), T{0});
  head.backward(z.data());
  head.take_gradient(head_gradient);
  add_outer(z, has_margin ? moved_x_ : x_, add, gradient);
  if (has_margin && !perturbation_.is_step_constant) differentiate_step(gradient);
  return loss;
}

template <class T>
void PerturbedBlock<T>::read(std::span<const Index> rows, uint64_t draw) {
  const Index width = layout_.width, n_inputs = layout_.shape.n_inputs;
  for (const Index row : rows) rows_.fetch(row);
  for (Index r = 0; r < std::ssize(rows); ++r) {
    rows_.read(rows[r], &by_row_[r * width]);
    if (labels_.size()) labels_[r] = targets_.labels[rows[r]];
    if (values_.rows()) values_.row(r) = targets_.values.row(rows[r]);
    if (weights_.size()) weights_[r] = targets_.weights[rows[r]];
  }
  std::fill(by_row_.begin() + std::ssize(rows) * width, by_row_.end(), T{0});
  simd::transpose(by_row_.data(), width, kBlockRows, width, x_.data(), kBlockRows);
  if (perturbation_.noise != 0) {
    add_noise(perturbation_.seed, draw, static_cast<float>(perturbation_.noise), n_inputs, x_);
  }
}

template <class T>
void PerturbedBlock<T>::step_towards_wrong_classes(const Block<T>& outputs, Index count) {
  wrong_classes_ = outputs;
  for (Index r = 0; r < count; ++r)
    wrong_classes_(labels_[r], r) = std::numeric_limits<T>::lowest() / 2;
  auto shares = wrong_classes_.array();
  Row peak = shares.row(0), total = Row::Zero();
  for (Index c = 1; c < shares.rows(); ++c) peak = peak.max(shares.row(c));
  for (Index c = 0; c < shares.rows(); ++c) total += shares.row(c) = (shares.row(c) - peak).exp();
  shares.rowwise() *= total.inverse().eval();
  lead_ = wrong_classes_;
  for (Index r = 0; r < count; ++r) lead_(labels_[r], r) = -1;

  head_.find_slopes(lead_, z_, slopes_);
  to_inputs(slopes_, step_);
  lengths_ = (dots(step_, step_) + T(1e-8)).sqrt();
  step_.array().rowwise() *= lengths_.inverse().eval();
  moved_x_ = x_ + static_cast<T>(perturbation_.margin) * step_;
}

// `moved_z_` holds the loss's gradient. Both moved blocks are free to be reused.
template <class T>
void PerturbedBlock<T>::differentiate_step(T* gradient) {
  Block<T>& d_step = moved_x_;
  Block<T>& d_slopes = moved_z_;
  to_inputs(moved_z_, d_step);
  const Row along = dots(d_step, step_), scale = static_cast<T>(perturbation_.margin) / lengths_;
  for (Index j = 0; j < d_step.rows(); ++j) {
    d_step.row(j) = (d_step.row(j).array() - along * step_.row(j).array()) * scale;
  }
  add_outer(slopes_, d_step, true, gradient);
  times_frequencies(d_step, d_slopes);

  T* head_gradient = gradient + layout_.n_frequencies();
  Block<T>& d_outputs = head_.backward_slopes(lead_, z_, d_slopes, head_gradient);
  const Row mean = dots(d_outputs, wrong_classes_);
  d_outputs.array() = (d_outputs.array().rowwise() - mean) * wrong_classes_.array();
  head_.backward(z_.data());
  head_.take_gradient(head_gradient);
  z_ += d_slopes;
  add_outer(z_, x_, true, gradient);
}

template <class T>
void PerturbedBlock<T>::times_frequencies(const Block<T>& inputs, Block<T>& out) const {
  multiply<T>({parameters_, layout_.width, 1}, inputs.data(), out.rows(), layout_.shape.n_inputs,
              kBlockRows, false, out.data());
}

template <class T>
void PerturbedBlock<T>::to_inputs(const Block<T>& slopes, Block<T>& out) const {
  multiply<T>({parameters_, 1, layout_.width}, slopes.data(), layout_.shape.n_inputs, slopes.rows(),
              kBlockRows, false, out.data());
}

template <class T>
void PerturbedBlock<T>::add_outer(const Block<T>& slopes, const Block<T>& inputs, bool add,
                                  T* gradient) {
  const Index width = layout_.width;
  simd::transpose(inputs.data(), kBlockRows, width, kBlockRows, by_row_.data(), width);
  multiply<T>({slopes.data(), kBlockRows, 1}, by_row_.data(), slopes.rows(), kBlockRows, width, add,
              gradient);
}

template class PerturbedBlock<float>;
template class PerturbedBlock<double>;

}  // namespace shoal::fourier
