#include "shoal/neural/pass.h"

#include <algorithm>

#include "shoal/fourier/sincos.h"
#include "shoal/product.h"

namespace shoal::neural {
namespace {

using simd::load, simd::store;
typedef float Node __attribute__((vector_size(4 * kSlotWidth), aligned(4), may_alias));

constexpr int kLanes = simd::kLanes<float>;

SHOAL_INLINE const Node& node_at(const float* at) { return *reinterpret_cast<const Node*>(at); }
SHOAL_INLINE Node& node_at(float* at) { return *reinterpret_cast<Node*>(at); }

// Adds the sum of a matrix's rows to `total`.
void add_rows(const float* matrix, Index n_rows, Index width, float* total) {
  for (Index j = 0; j < width; j += kLanes) {
    auto sum = load(total + j);
    for (Index r = 0; r < n_rows; ++r) sum += load(matrix + r * width + j);
    store(total + j, sum);
  }
}

}  // namespace

Pass::Pass(const Shape& shape)
    : shape_(shape),
      starts_(kTileRows * shape.n_slots()),
      fractions_(starts_.size()),
      looked_up_(kTileRows * shape.input_width) {
  for (const Slot& slot : shape.slots) {
    offsets_.push_back(static_cast<int32_t>(slot.offset));
    strides_.push_back(static_cast<int32_t>(slot.stride));
    last_cells_.push_back(static_cast<int32_t>(slot.n_nodes - 2));
  }
  values_.emplace_back(kTileRows * shape.input_width);
  for (const Layer& layer : shape.layers) {
    values_.emplace_back(kTileRows * layer.width);
    slopes_.emplace_back(kTileRows * layer.width);
    transposed_.emplace_back(layer.height * layer.width);
  }
}

void Pass::use(const float* weights, bool for_gradient) {
  weights_ = weights;
  for_gradient_ = for_gradient;
  for (Index k = 0; for_gradient && k < shape_.n_layers(); ++k) {
    const auto [offset, height, width] = shape_.layers[k];
    simd::transpose(weights + offset, width, height, width, transposed_[k].data(), height);
  }
}

void Pass::forward(MatrixView<float> positions, std::span<const int64_t> rows, Dropout dropout) {
  n_rows_ = static_cast<Index>(rows.size());
  look_up(positions, rows);
  for (Index k = 0; k < shape_.n_layers(); ++k) {
    const Layer& layer = shape_.layers[k];
    float* sums = values_[k + 1].data();
    for (Index j = 0, width = layer.width, end = n_rows_ * width; j < width; j += kLanes) {
      const auto biases = load(weights_ + layer.biases() + j);
      for (Index at = j; at < end; at += width) store(sums + at, biases);
    }
    multiply({values_[k].data(), layer.height, 1}, weights_ + layer.offset, n_rows_, layer.height,
             layer.width, true, sums);
    if (k + 1 < shape_.n_layers()) activate(k, dropout);
  }
}

void Pass::place(const float* __restrict positions, int32_t* __restrict starts,
                 float* __restrict fractions) const {
  const int32_t *offsets = offsets_.data(), *strides = strides_.data(), *lasts = last_cells_.data();
  for (Index s = 0, n_slots = shape_.n_slots(); s < n_slots; ++s) {
    const float above_zero = positions[s] > 0 ? positions[s] : 0,
                end = static_cast<float>(lasts[s] + 1);
    const float position = above_zero < end ? above_zero : end;
    const int32_t node = std::min(static_cast<int32_t>(position), +lasts[s]);
    starts[s] = offsets[s] + node * strides[s];
    fractions[s] = position - static_cast<float>(node);
  }
}

void Pass::look_up(MatrixView<float> positions, std::span<const int64_t> rows) {
  const Index width = shape_.input_width, n_slots = shape_.n_slots();
  for (const Index row : rows) {  // The rows are in a random order, so memory is slow to give them.
    for (Index s = 0; s < n_slots; s += 16) __builtin_prefetch(positions.row(row).data() + s);
  }
  for (Index r = 0; r < n_rows_; ++r) {
    place(positions.row(rows[r]).data(), &starts_[r * n_slots], &fractions_[r * n_slots]);
  }
  const int32_t *starts = starts_.data(), *strides = strides_.data();
  const float *fractions = fractions_.data(), *weights = weights_, *gains = weights + shape_.gains;
  for (Index r = 0; r < n_rows_; ++r, starts += n_slots, fractions += n_slots) {
    float *looked_up = &looked_up_[r * width], *inputs = &values_[0][r * width];
    for (Index s = 0; s < n_slots; ++s) {
      const Node low = node_at(weights + starts[s]);
      const Node value = low + fractions[s] * (node_at(weights + starts[s] + strides[s]) - low);
      node_at(looked_up + s * kSlotWidth) = value;
      node_at(inputs + s * kSlotWidth) = value * node_at(gains + s * kSlotWidth);
    }
    std::fill(inputs + n_slots * kSlotWidth, inputs + width, 0.0f);
  }
}

void Pass::activate(Index layer, Dropout dropout) {
  const Index width = shape_.layers[layer].width, size = n_rows_ * width;
  float *values = values_[layer + 1].data(), *slopes = slopes_[layer].data();
  if (!for_gradient_) {
    for (Index j = 0; j < size; j += kLanes) {
      store(values + j, fourier::fast_sincos<float>(load(values + j)).cos);
    }
    return;
  }
  simd::Vec<uint32_t> counters{};
  for (int lane = 0; lane < kLanes; ++lane) counters[lane] = lane;
  counters += dropout.seed + static_cast<uint32_t>(layer * kTileRows * width);
  const auto least = static_cast<uint32_t>(dropout.share * 0x1p32);
  const auto scale = simd::broadcast(1 / (1 - dropout.share));
  for (Index j = 0; j < size; j += kLanes, counters += kLanes) {
    const auto [sin, cos] = fourier::fast_sincos<float>(load(values + j));
    const auto kept = mix(counters) >= least ? scale : 0;
    store(values + j, cos * kept);
    store(slopes + j, -sin * kept);
  }
}

void Pass::backward(float* gradient) {
  for (Index k = shape_.n_layers() - 1; k >= 0; --k) {
    const Layer& layer = shape_.layers[k];
    float *above = values_[k + 1].data(), *below = values_[k].data();
    Index depth = shape_.n_outputs;
    if (k + 1 < shape_.n_layers()) {
      depth = layer.width;
      const float* slopes = slopes_[k].data();
      for (Index j = 0, end = n_rows_ * depth; j < end; j += kLanes) {
        store(above + j, load(above + j) * load(slopes + j));
      }
    }
    add_rows(above, n_rows_, layer.width, gradient + layer.biases());
    multiply({below, 1, layer.height}, above, layer.height, n_rows_, layer.width, true,
             gradient + layer.offset);
    multiply({above, layer.width, 1}, transposed_[k].data(), n_rows_, depth, layer.height, false,
             below);
  }
  spread(gradient);
}

void Pass::spread(float* gradient) {
  const Index width = shape_.input_width, n_slots = shape_.n_slots();
  const Index n_rows = n_rows_;
  const int32_t* starts = starts_.data();
  const float *slopes = values_[0].data(), *looked_up = looked_up_.data();
  const float* fractions = fractions_.data();
  // Rows at one node would wait for one another's additions, so the slots take turns.
  for (Index r = 0; r < n_rows; ++r, starts += n_slots, fractions += n_slots) {
    const float* gains = weights_ + shape_.gains;
    const int32_t* strides = strides_.data();
    for (Index s = 0; s < n_slots; ++s) {
      const Node slope =
          node_at(slopes + r * width + s * kSlotWidth) * node_at(gains + s * kSlotWidth);
      const Node upper = fractions[s] * slope;
      float *low = gradient + starts[s], *high = low + strides[s];
      node_at(low) += slope - upper;
      node_at(high) += upper;
    }
  }
  for (Index j = 0; j < width; j += kLanes) {
    auto sum = load(gradient + shape_.gains + j);
    for (Index r = 0; r < n_rows; ++r)
      sum += load(slopes + r * width + j) * load(looked_up + r * width + j);
    store(gradient + shape_.gains + j, sum);
  }
}

}  // namespace shoal::neural
