#include "shoal/fourier/adam.h"

#include <numeric>
#include <optional>
#include <vector>

#include "shoal/fourier/perturbed_block.h"
#include "shoal/optimize/adam.h"

namespace shoal::fourier {

template <class T>
double run_adam(const RowReader<T>& rows, const Targets<T>& targets, const Shape& shape,
                const Perturbation& perturbation, const Epoch& epoch, Eigen::Ref<Matrix<T>> state,
                const Execution& execution) {
  using Values = Eigen::Array<T, Eigen::Dynamic, 1>;
  // A batch is cut into parts that do not depend on the threads.
  constexpr Index kPartRows = 2 * kBlockRows, kMostParts = 16;
  PerturbedBlock<T>::check(rows, targets, shape, perturbation);
  require(epoch.batch_size >= 1 && state.rows() == kAdamRows, "Adam needs a batch and five rows");
  const Index n_rows = epoch.order.size(), n_steps = ceil_div(n_rows, epoch.batch_size);
  require(epoch.rates.size() == n_steps && epoch.momenta.size() == n_steps,
          "each batch needs a rate and a momentum");
  require((epoch.order.array() >= 0 && epoch.order.array() < rows.n_rows).all(),
          "order must hold row numbers");

  const Padded<T> layout(shape);
  const std::vector<Index> order(epoch.order.begin(), epoch.order.end());
  std::vector<simd::Buffer<T>> padded;
  for (int k = 0; k < kAdamRows; ++k) padded.push_back(layout.pad(state.row(k).transpose()));
  const Index batch_size = std::min(epoch.batch_size, n_rows);
  const Index part_rows = round_up(ceil_div(batch_size, kMostParts), kPartRows);
  const Index most_parts = ceil_div(batch_size, std::max<Index>(part_rows, 1));
  std::vector<simd::Buffer<T>> gradients(most_parts, simd::Buffer<T>(layout.size()));
  std::vector<std::optional<PerturbedBlock<T>>> blocks(most_parts);
  std::vector<double> losses(most_parts);
  const double cycles = PerturbedBlock<T>::cycles(shape, perturbation);

  for (Index step = 0; step < n_steps; ++step) {
    const Index start = step * batch_size, end = std::min(start + batch_size, n_rows);
    const Index n_parts = ceil_div(end - start, part_rows);
    Team team(execution, n_parts, cycles * (end - start) / kBlockRows);
    team.for_each([&](Index part, Worker& worker) {
      [[maybe_unused]] const simd::FlushSubnormals flush;
      auto& block = blocks[worker.index()];
      if (!block) block.emplace(rows, targets, layout, perturbation, padded[kParameters].data());
      const Index first = start + part * part_rows, last = std::min(first + part_rows, end);
      for (Index at = first; at < last; at += kBlockRows) {
        const size_t count = std::min(kBlockRows, last - at);
        losses[part] += block->run({&order[at], count}, at, at > first, gradients[part].data());
        worker.checkpoint(cycles);
      }
    });

    [[maybe_unused]] const simd::FlushSubnormals flush;
    const T rate = static_cast<T>(epoch.rates[step]),
            momentum = static_cast<T>(epoch.momenta[step]);
    const T decay = static_cast<T>(epoch.decay), share = T(1) / batch_size;
    for (Index first = 0; first < layout.size(); first += 1024) {
      const auto piece = [&](simd::Buffer<T>& values) {
        return Values::Map(&values[first], std::min<Index>(1024, layout.size() - first));
      };
      auto gradient = piece(gradients[0]), x = piece(padded[kParameters]);
      auto means = piece(padded[kMeans]), squares = piece(padded[kSquares]);
      for (Index part = 1; part < n_parts; ++part) gradient += piece(gradients[part]);
      gradient = share * (gradient + static_cast<T>(end - start) * piece(padded[kPenalties]) * x);
      const auto scale = piece(padded[kGains]).square();
      x -=
          rate * scale * optimize::adam_direction(gradient, means, squares, momentum, decay, scale);
    }
    execution.poll_if_due();
  }
  for (const int k : {kParameters, kMeans, kSquares}) state.row(k) = layout.unpad(padded[k].data());
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

template double run_adam(const RowReader<float>&, const Targets<float>&, const Shape&,
                         const Perturbation&, const Epoch&, Eigen::Ref<Matrix<float>>,
                         const Execution&);
template double run_adam(const RowReader<double>&, const Targets<double>&, const Shape&,
                         const Perturbation&, const Epoch&, Eigen::Ref<Matrix<double>>,
                         const Execution&);

}  // namespace shoal::fourier
