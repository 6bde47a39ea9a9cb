#include "shoal/mrf/spins/pseudolikelihood.h"

#include <algorithm>
#include <cmath>

#include "shoal/exp.h"
#include "shoal/mrf/spins/sign_product.h"

namespace shoal::mrf {
namespace {

using Lanes = simd::Vec<double>;
using Numbers = simd::Buffer<double>;
constexpr Index kBlockRows = 256, kBlocksPerTask = 8;
// A lane past the last unit has the sign -1. With this field, it adds nothing.
constexpr double kPaddingField = -1000;

// Transposes a square of 32 by 32 bits, by exchanging ever smaller quarters.
void transpose_bits(uint32_t* words) {
  for (uint32_t size = 16, mask = 0xffff; size; size /= 2, mask ^= mask << size) {
    for (uint32_t i = 0; i < 32; i = (i + size + 1) & ~size) {
      const uint32_t change = (words[i] >> size ^ words[i + size]) & mask;
      words[i] ^= change << size;
      words[i + size] ^= change;
    }
  }
}

// Returns one row's loss, and replaces each of its fields by the derivative of count * loss.
double differentiate(const uint32_t* signs, Index sign_stride, Index width, double count,
                     double* fields) {
  using simd::as;
  constexpr uint64_t kSignBit = uint64_t{1} << 63;
  simd::Vec<uint64_t> lane_bits;
  for (int lane = 0; lane < simd::kLanes<double>; ++lane) lane_bits[lane] = 1u << lane;
  double loss = 0;
  // log(1 + e) is summed as a product, over as many units as cannot overflow it.
  for (Index first = 0; first < width; first += 512) {
    Lanes product = simd::broadcast(1.0), linear{};
    for (Index i = first; i < std::min(width, first + 512); i += simd::kLanes<double>) {
      const uint64_t word = signs[i / kSignsPerWord * sign_stride] >> i % kSignsPerWord;
      const auto flip = as<uint64_t>((lane_bits & word) != 0) & kSignBit;
      const Lanes against = 2 * as<double>(as<uint64_t>(simd::load(fields + i)) ^ flip);
      const Lanes size = simd::abs<double>(against), e = simd::exp_negative(-size);
      product *= 1 + e;
      linear += size + against;
      const Lanes slope = (against > 0 ? simd::broadcast(1.0) : e) * (2 * count / (1 + e));
      simd::store(fields + i, as<double>(as<uint64_t>(slope) ^ flip));
    }
    double whole = 1;
    for (int lane = 0; lane < simd::kLanes<double>; ++lane) {
      whole *= product[lane];
      loss += linear[lane] / 2;
    }
    loss += std::log(whole);
  }
  return loss;
}

}  // namespace

Pseudolikelihood::Pseudolikelihood(MatrixView<int8_t> rows)
    : n_rows_(rows.rows()), n_units_(rows.cols()) {
  for (Index start = 0; start < n_rows_; start += kBlockRows) {
    Block& block = blocks_.emplace_back();
    const Index n_rows = block.n_rows = std::min(kBlockRows, n_rows_ - start);
    block.by_row.resize(ceil_div(n_units_, 32) * n_rows);
    block.by_unit.resize(ceil_div(n_rows, 32) * n_units_);
    for (Index r = 0; r < n_rows; r += 32) {
      for (Index i = 0; i < n_units_; i += 32) {
        const Index height = std::min<Index>(32, n_rows - r);
        const Index width = std::min<Index>(32, n_units_ - i);
        uint32_t words[32] = {};
        for (Index a = 0; a < height; ++a) {
          const int8_t* row = rows.row(start + r + a).data() + i;
          uint32_t word = 0;
          for (int b = 0; b < width; ++b) word |= uint32_t{row[b] > 0} << b;
          words[a] = word;
        }
        std::copy_n(words, height, &block.by_row[i / 32 * n_rows + r]);
        transpose_bits(words);
        std::copy_n(words, width, &block.by_unit[r / 32 * n_units_ + i]);
      }
    }
  }
}

Pseudolikelihood::Evaluation Pseudolikelihood::evaluate(const Model& model,
                                                        VectorView<double> counts,
                                                        const Execution& execution) const {
  model.check(n_units_);
  require(counts.size() == n_rows_, "counts must have one entry for each row");
  // An odd number of cache lines apart, the rows spread over all of the cache's sets.
  const Index n = n_units_, width = round_up(n, simd::kLanes<double>), stride = round_up(n, 8) | 8;
  const auto view = [&](Numbers& numbers) {
    return Matrix<double>::Map(numbers.data(), std::ssize(numbers) / stride, stride);
  };
  Numbers couplings(round_up(n, 4) * stride), fields(stride, kPaddingField);
  view(couplings).topLeftCorner(n, n) = model.couplings;
  view(fields).leftCols(n) = model.fields.transpose();

  // A sum has a row for each unit's couplings, and then one for the fields.
  struct Sum {
    double loss = 0;
    Numbers gradient;
  };
  Sum total{0, Numbers((n + 1) * stride)};
  const Index n_blocks = std::ssize(blocks_);
  const double cycles_per_row = width * (3 + n / 16.0);
  Team team(execution, ceil_div(n_blocks, kBlocksPerTask), n_rows_ * cycles_per_row);
  std::vector<Sum> parts(team.n_slots());
  std::vector<Numbers> scratch(team.n_workers(), Numbers(kBlockRows * stride));
  team.reduce(
      [&](Index task, int slot, Worker& worker) {
        [[maybe_unused]] const simd::FlushSubnormals flush;
        Sum& part = parts[slot];
        part.loss = 0;
        part.gradient.assign(total.gradient.size(), 0);
        auto local = view(scratch[worker.index()]);
        for (Index b = task * kBlocksPerTask; b < std::min(n_blocks, (task + 1) * kBlocksPerTask);
             ++b) {
          const Block& block = blocks_[b];
          for (Index r = 0; r < block.n_rows; ++r) local.row(r) = view(fields).row(0);
          local.bottomRows(kBlockRows - block.n_rows).setZero();
          add_sign_product(block.by_row.data(), block.n_rows, n, couplings.data(), width, stride,
                           local.data());
          for (Index r = 0; r < block.n_rows; ++r) {
            const double count = counts[b * kBlockRows + r];
            part.loss +=
                count * differentiate(&block.by_row[r], block.n_rows, width, count, &local(r, 0));
            view(part.gradient).row(n) += local.row(r);
          }
          add_sign_product(block.by_unit.data(), n, block.n_rows, local.data(), width, stride,
                           part.gradient.data());
          worker.checkpoint(block.n_rows * cycles_per_row);
        }
      },
      [&](Index, int slot) {
        total.loss += parts[slot].loss;
        view(total.gradient) += view(parts[slot].gradient);
      });

  const auto sums = view(total.gradient);
  const auto square = sums.topLeftCorner(n, n);
  Evaluation result{total.loss, {square + square.transpose(), sums.row(n).head(n).transpose()}};
  result.gradient.couplings.diagonal().setZero();
  return result;
}

}  // namespace shoal::mrf
