#include "shoal/neural/pass.h"

#include <algorithm>

#include "shoal/fourier/sincos.h"
#include "shoal/product.h"

namespace shoal::neural {
namespace {

using simd::load, simd::store;
using Node = Eigen::Array<float, kSlotWidth, 1>;

constexpr int kLanes = simd::kLanes<float>;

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
      places_(kTileRows * shape.n_slots()),
      looked_up_(kTileRows * shape.input_width) {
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
    for (Index r = 0; r < n_rows_; ++r) {
      for (Index j = 0; j < layer.width; j += kLanes) {
        store(sums + r * layer.width + j, load(weights_ + layer.biases() + j));
      }
    }
    multiply({values_[k].data(), layer.height, 1}, weights_ + layer.offset, n_rows_, layer.height,
             layer.width, true, sums);
    if (k + 1 < shape_.n_layers()) activate(k, dropout);
  }
}

void Pass::look_up(MatrixView<float> positions, std::span<const int64_t> rows) {
  const Index width = shape_.input_width, n_slots = shape_.n_slots();
  for (const Index row : rows) {  // The rows are in a random order, so memory is slow to give them.
    for (Index s = 0; s < n_slots; s += 16) __builtin_prefetch(positions.row(row).data() + s);
  }
  for (Index r = 0; r < n_rows_; ++r) {
    const float* own = positions.row(rows[r]).data();
    float* inputs = &looked_up_[r * width];
    for (Index s = 0; s < n_slots; ++s) {
      const Slot& slot = shape_.slots[s];
      const float position = std::min(std::max(0.0f, own[s]), static_cast<float>(slot.n_nodes - 1));
      const Index node = std::min(static_cast<Index>(position), slot.n_nodes - 2);
      const Place place{static_cast<int32_t>(slot.offset + node * slot.stride), position - node};
      const auto low = Node::Map(weights_ + place.start);
      const auto high = Node::Map(weights_ + place.start + slot.stride);
      Node::Map(inputs + s * kSlotWidth) = low + place.fraction * (high - low);
      places_[r * n_slots + s] = place;
    }
  }
  for (Index r = 0; r < n_rows_; ++r) {
    for (Index j = 0; j < width; j += kLanes) {
      const auto gains = load(weights_ + shape_.gains + j);
      store(&values_[0][r * width + j], load(&looked_up_[r * width + j]) * gains);
    }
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
      for (Index j = 0; j < n_rows_ * depth; j += kLanes) {
        store(above + j, load(above + j) * load(&slopes_[k][j]));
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
  float* slopes = values_[0].data();
  for (Index j = 0; j < width; j += kLanes) {
    const auto gains = load(weights_ + shape_.gains + j);
    auto sum = load(gradient + shape_.gains + j);
    for (Index r = 0; r < n_rows_; ++r) {
      const auto slope = load(slopes + r * width + j);
      sum += slope * load(&looked_up_[r * width + j]);
      store(slopes + r * width + j, slope * gains);
    }
    store(gradient + shape_.gains + j, sum);
  }
  for (Index r = 0; r < n_rows_; ++r) {
    for (Index s = 0; s < n_slots; ++s) {
      const auto [start, fraction] = places_[r * n_slots + s];
      const Node slope = Node::Map(slopes + r * width + s * kSlotWidth);
      Node::Map(gradient + start) += (1 - fraction) * slope;
      Node::Map(gradient + start + shape_.slots[s].stride) += fraction * slope;
    }
  }
}

}  // namespace shoal::neural
