#include "shoal/fourier/perturbed_pass.h"

#include <array>
#include <numeric>
#include <optional>

#include "shoal/fourier/perturbed_block.h"

namespace shoal::fourier {

template <class T>
LossAndGradient perturbed_loss(const RowReader<T>& rows, const Targets<T>& targets,
                               const Shape& shape, VectorView<T> parameters,
                               const Perturbation& perturbation, const Execution& execution) {
  constexpr Index kBlocksPerTask = 16;
  PerturbedBlock<T>::check(rows, targets, shape, perturbation);
  const Padded<T> layout(shape);
  const simd::Buffer<T> padded = layout.pad(parameters);
  const Index n_blocks = ceil_div(rows.n_rows, kBlockRows);
  const double cycles = PerturbedBlock<T>::cycles(shape, perturbation);
  Team team(execution, ceil_div(n_blocks, kBlocksPerTask), n_blocks * cycles);
  std::vector<std::optional<PerturbedBlock<T>>> blocks(team.n_workers());
  std::vector<simd::Buffer<T>> gradients(team.n_slots());
  std::vector<double> losses(team.n_slots());
  Vector<double> total = Vector<double>::Zero(layout.size());
  double loss = 0;
  team.reduce(
      [&](Index task, int slot, Worker& worker) {
        [[maybe_unused]] const simd::FlushSubnormals flush;
        auto& block = blocks[worker.index()];
        if (!block) block.emplace(rows, targets, layout, perturbation, padded.data());
        gradients[slot].resize(layout.size());
        losses[slot] = 0;
        const Index first = task * kBlocksPerTask;
        for (Index b = first; b < std::min(n_blocks, first + kBlocksPerTask); ++b) {
          std::array<Index, kBlockRows> numbers;
          std::iota(numbers.begin(), numbers.end(), b * kBlockRows);
          const size_t count = std::min(kBlockRows, rows.n_rows - b * kBlockRows);
          losses[slot] += block->run({numbers.data(), count}, b, b > first, gradients[slot].data());
          worker.checkpoint(cycles);
        }
      },
      [&](Index, int slot) {
        loss += losses[slot];
        total += Vector<T>::Map(gradients[slot].data(), total.size()).template cast<double>();
      });
  return {loss, layout.unpad(total.data())};
}

template LossAndGradient perturbed_loss(const RowReader<float>&, const Targets<float>&,
                                        const Shape&, VectorView<float>, const Perturbation&,
                                        const Execution&);
template LossAndGradient perturbed_loss(const RowReader<double>&, const Targets<double>&,
                                        const Shape&, VectorView<double>, const Perturbation&,
                                        const Execution&);

}  // namespace shoal::fourier
