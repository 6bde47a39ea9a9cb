#include "shoal/neural/ensemble.h"

#include <algorithm>
#include <numeric>

#include "shoal/neural/pass.h"
#include "shoal/optimize/adam.h"
#include "shoal/product.h"

namespace shoal::neural {
namespace {

using Values = Eigen::Array<float, Eigen::Dynamic, 1>;

// Replaces one row's outputs by its loss's slopes along them, times `weight`.
void differentiate(const Loss& loss, float target, float weight, float smoothing, Index n_outputs,
                   float* outputs) {
  if (loss.kind == Loss::Kind::kSquared) {
    *outputs = weight * (*outputs - target);
  } else if (loss.kind == Loss::Kind::kPointwise) {
    *outputs = weight * static_cast<float>(loss.at(0, *outputs, target).slope);
  } else if (n_outputs == 1) {
    *outputs = weight * (1 / (1 + std::exp(-*outputs)) - (1 - smoothing) * target - smoothing / 2);
  } else {
    const float peak = *std::max_element(outputs, outputs + n_outputs);
    float total = 0;
    for (Index k = 0; k < n_outputs; ++k) total += outputs[k] = std::exp(outputs[k] - peak);
    for (Index k = 0; k < n_outputs; ++k)
      outputs[k] = weight * (outputs[k] / total - smoothing / n_outputs);
    outputs[static_cast<Index>(target)] -= weight * (1 - smoothing);
  }
}

// One network's training.
class Trainer {
 public:
  Trainer(const Shape& shape, const Recipe& recipe, const Examples& examples, float* state)
      : shape_(shape),
        recipe_(recipe),
        examples_(examples),
        n_curves_(recipe.base.size()),
        n_amplitudes_(recipe.waves.cols() * shape.curve_width),
        n_parameters_(recipe.speeds.size()),
        state_(state),
        pass_(shape),
        weights_(shape.size),
        gradient_(shape.size),
        of_amplitudes_(n_amplitudes_) {
    std::copy(state_ + n_amplitudes_, state_ + n_parameters_, weights_.begin() + n_curves_);
  }

  void step(std::span<const int64_t> batch, float rate, uint32_t seed) {
    unfold();
    std::fill_n(gradient_.begin(), n_curves_, 0.0f);
    for (size_t first = 0; first < batch.size(); first += kTileRows) {
      const auto rows = batch.subspan(first, std::min<size_t>(kTileRows, batch.size() - first));
      pass_.forward(examples_.positions, rows, {recipe_.dropout, mix<uint32_t>(seed + first)});
      const auto* sets = std::get_if<const LabelSets*>(&examples_.loss);
      if (sets) {
        const auto targets_of = [&](Index r) {
          return examples_.targets.data() + rows[r] * (*sets)->n_targets();
        };
        (*sets)->differentiate(pass_.outputs(0), std::ssize(rows), targets_of);
      }
      for (size_t r = 0; r < rows.size(); ++r) {
        const float weight = examples_.weights[rows[r]] / static_cast<float>(batch.size());
        float* outputs = pass_.outputs(r);
        if (sets) {
          Values::Map(outputs, shape_.n_outputs) *= weight;
        } else {
          *outputs += examples_.offsets[rows[r]];
          differentiate(*std::get<const Loss*>(examples_.loss), examples_.targets[rows[r]], weight,
                        recipe_.smoothing, shape_.n_outputs, outputs);
        }
        std::fill(outputs + shape_.n_outputs, outputs + shape_.layers.back().width, 0.0f);
      }
      pass_.backward(gradient_.data());
    }
    const Index n_waves = recipe_.waves.cols();
    multiply({recipe_.waves.data(), 1, n_waves}, gradient_.data(), n_waves, shape_.n_nodes,
             shape_.curve_width, false, of_amplitudes_.data());
    update(0, n_amplitudes_, of_amplitudes_.data(), nullptr, rate);
    update(n_amplitudes_, n_parameters_ - n_amplitudes_, &gradient_[n_curves_],
           &weights_[n_curves_], rate);
  }

 private:
  // From the amplitudes to the curves. The other weights are parameters themselves.
  void unfold() {
    const Index n_waves = recipe_.waves.cols();
    std::copy_n(recipe_.base.data(), n_curves_, weights_.begin());
    multiply({recipe_.waves.data(), n_waves, 1}, state_, shape_.n_nodes, n_waves,
             shape_.curve_width, true, weights_.data());
    pass_.use(weights_.data(), true);
  }

  // One pass over the memory, which also clears the gradient, and leaves a copy in any `weights`.
  [[gnu::flatten]] void update(Index start, Index count, float* gradient, float* weights,
                               float rate) {
    using Piece = Eigen::Array<float, kPadding, 1>;
    const float momentum = recipe_.momentum, decay = recipe_.square_decay;
    const float share = 1 - recipe_.average_decay;
    float* const state = state_ + start;
    const float *speeds = &recipe_.speeds[start], *decays = &recipe_.decays[start];
    for (Index at = 0, stride = n_parameters_; at < count; at += kPadding) {
      const auto piece = [&](StateRow row) { return Piece::Map(state + row * stride + at); };
      const Piece slopes = Piece::Map(gradient + at);
      Piece x = piece(kParameters), means = piece(kMeans), squares = piece(kSquares);
      const Piece direction =
          optimize::adam_direction(slopes, means, squares, momentum, decay, 1.0f);
      x -= rate * (Piece::Map(speeds + at) * direction + Piece::Map(decays + at) * x);
      piece(kAverage) += share * (x - piece(kAverage));
      piece(kParameters) = x, piece(kMeans) = means, piece(kSquares) = squares;
      Piece::Map(gradient + at).setZero();
      if (weights) Piece::Map(weights + at) = x;
    }
  }

  const Shape& shape_;
  const Recipe& recipe_;
  const Examples& examples_;
  Index n_curves_, n_amplitudes_, n_parameters_;
  float* state_;
  Pass pass_;
  simd::Buffer<float> weights_, gradient_, of_amplitudes_;
};

void check(const Shape& shape, const Recipe& recipe, const Examples& examples, const Steps& steps) {
  const Index n_rows = examples.positions.rows();
  const auto* sets = std::get_if<const LabelSets*>(&examples.loss);
  const Index n_parameters = shape.size + (recipe.waves.cols() - shape.n_nodes) * shape.curve_width;
  require(recipe.waves.rows() == shape.n_nodes && recipe.waves.cols() > 0 &&
              recipe.base.rows() == shape.n_nodes && recipe.base.cols() == shape.curve_width,
          "the waves and the base must have a row for each node");
  require(recipe.speeds.size() == n_parameters && recipe.decays.size() == n_parameters,
          "each parameter needs a speed and a decay");
  require(recipe.dropout >= 0 && recipe.dropout < 1, "the dropout must be under 1");
  require(examples.positions.cols() == shape.n_slots() &&
              examples.targets.size() == n_rows * (sets ? (*sets)->n_targets() : 1) &&
              examples.weights.size() == n_rows && examples.offsets.size() == n_rows,
          "each row needs its positions, a target, a weight and an offset");
  require(recipe.batch_size > 0 && steps.rows.cols() == steps.rates.size() * recipe.batch_size &&
              steps.seeds.size() == steps.rows.rows(),
          "each step needs a batch, and each network a seed");
  require((steps.rows.array() >= 0 && steps.rows.array() < n_rows).all(), "no such row");
  if (sets) {
    require(shape.n_outputs == (*sets)->n_labels(), "each label needs an output");
  } else if (std::get<const Loss*>(examples.loss)->kind == Loss::Kind::kCrossEntropy) {
    const auto classes = examples.targets.array();
    require((classes >= 0 && classes < std::max<Index>(shape.n_outputs, 2)).all(), "no such class");
  } else {
    require(shape.n_outputs == 1, "a regression has one output");
  }
}

}  // namespace

void train(const Shape& shape, const Recipe& recipe, const Examples& examples, const Steps& steps,
           Eigen::Ref<Matrix<float>> state, const Execution& execution) {
  check(shape, recipe, examples, steps);
  const Index n_networks = steps.rows.rows(), batch_size = recipe.batch_size;
  require(state.rows() == n_networks * kStateRows && state.cols() == recipe.speeds.size() &&
              state.outerStride() == state.cols(),
          "the state must be contiguous, with four rows for each network");
  Team team(execution, n_networks, 3 * shape.cycles() * steps.rows.size());
  team.for_each([&](Index network, Worker& worker) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    // Eigen rounds an unaligned array's first entries differently, so this works on an aligned
    // copy.
    float* own = state.row(network * kStateRows).data();
    simd::Buffer<float> aligned(own, own + kStateRows * state.cols());
    Trainer trainer(shape, recipe, examples, aligned.data());
    for (Index step = 0; step < steps.rates.size(); ++step) {
      const std::span batch(steps.rows.row(network).data() + step * batch_size, batch_size);
      trainer.step(batch, steps.rates[step], mix<uint32_t>(steps.seeds[network] + step));
      worker.checkpoint(3 * shape.cycles() * batch_size);
    }
    std::copy(aligned.begin(), aligned.end(), own);
  });
}

Matrix<float> predict(const Shape& shape, MatrixView<float> weights, MatrixView<float> positions,
                      const Execution& execution) {
  require(weights.cols() == shape.size, "the weights do not have this shape");
  require(positions.cols() == shape.n_slots(), "each slot needs a position");
  constexpr Index kTaskRows = 32 * kTileRows;
  const Index n_rows = positions.rows(), n_networks = weights.rows(), n_outputs = shape.n_outputs;
  Matrix<float> outputs(n_rows, n_networks * n_outputs);
  Team team(execution, ceil_div(n_rows, kTaskRows), shape.cycles() * n_rows * n_networks);
  team.for_each([&](Index task, Worker& worker) {
    [[maybe_unused]] const simd::FlushSubnormals flush;
    Pass pass(shape);
    std::vector<int64_t> rows;
    const Index end = std::min(n_rows, (task + 1) * kTaskRows);
    for (Index network = 0; network < n_networks; ++network) {
      pass.use(weights.row(network).data(), false);
      for (Index first = task * kTaskRows; first < end; first += kTileRows) {
        rows.resize(std::min(kTileRows, end - first));
        std::iota(rows.begin(), rows.end(), first);
        pass.forward(positions, rows, {});
        for (const Index row : rows) {
          std::copy_n(pass.outputs(row - first), n_outputs, &outputs(row, network * n_outputs));
        }
        worker.checkpoint(shape.cycles() * kTileRows);
      }
    }
  });
  return outputs;
}

}  // namespace shoal::neural
