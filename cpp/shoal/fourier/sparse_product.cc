#include "shoal/fourier/sparse_product.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "shoal/simd.h"

namespace shoal::fourier {

template <class T>
Index SparseProduct<T>::band_for(double density) {
  // Of the widest panel, that is 20 KiB, or 40 with AVX-512, whose processors mostly have a larger
  // cache. With very few entries in a band, starting and ending the segments would cost more than
  // the cache saves.
  constexpr Index kCached = simd::kBytes == 16 ? 256 : 128, kWidest = 1 << 16;
  static_assert(std::has_single_bit(uint64_t{kCached}));
  return density * kCached >= 4 ? kCached : kWidest;
}

template <class T>
SparseProduct<T>::SparseProduct(std::span<const Entry<T>> entries, bool transposed, Index n_rows,
                                Index n_columns, Index band, Scratch& scratch)
    : band_(band) {
  const int shift = std::countr_zero(static_cast<uint64_t>(band));
  std::vector<size_t> starts(ceil_div(n_columns, band) + 1);
  for (const auto& entry : entries) ++starts[(transposed ? entry.row : entry.column) >> shift];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  auto& by_band = scratch.by_band;
  by_band.resize(entries.size());
  for (size_t i = entries.size(); i-- > 0;) {
    Entry<T> entry = entries[i];
    if (transposed) std::swap(entry.row, entry.column);
    by_band[--starts[entry.column >> shift]] = entry;
  }
  const auto entries_of = [&](size_t b) {
    return std::span(by_band).subspan(starts[b], starts[b + 1] - starts[b]);
  };

  auto& cursors = scratch.cursors;
  if (std::ssize(cursors) < n_rows) cursors.resize(n_rows);
  size_t n_padded = 0;
  for (size_t b = 0; b + 1 < starts.size(); ++b) {
    const size_t first = segments_.size();
    for (const auto& entry : entries_of(b)) {
      if (cursors[entry.row]++ == 0) segments_.push_back({entry.row, 0});
    }
    const auto segments = std::span(segments_).subspan(first);
    for (Segment& segment : segments) {
      segment.n_pairs = static_cast<int32_t>((std::exchange(cursors[segment.row], 0) + 1) / 2);
      n_padded += 2 * segment.n_pairs;
    }
    // Runs of equal lengths let the processor predict where each segment ends.
    std::sort(segments.begin(), segments.end(), [](Segment x, Segment y) {
      return std::pair(x.n_pairs, x.row) < std::pair(y.n_pairs, y.row);
    });
    band_ends_.push_back(segments_.size());
  }
  segments_.shrink_to_fit();

  columns_.resize(n_padded);
  values_.resize(n_padded);
  for (size_t b = 0, first = 0, place = 0; b < band_ends_.size(); first = band_ends_[b++]) {
    const auto segments = std::span(segments_).subspan(first, band_ends_[b] - first);
    for (const Segment segment : segments) {
      cursors[segment.row] = std::exchange(place, place + 2 * segment.n_pairs);
    }
    for (const auto& entry : entries_of(b)) {
      const size_t at = cursors[entry.row]++;
      columns_[at] = static_cast<uint16_t>(entry.column & (band - 1));
      values_[at] = entry.value;
    }
    for (const Segment segment : segments) cursors[segment.row] = 0;
  }
}

template <class T>
template <int kVectors>
void SparseProduct<T>::add_product(const T* panel, T* result) const {
  constexpr Index kLanes = simd::kLanes<T>, kWidth = kVectors * kLanes;
  const uint16_t* column = columns_.data();
  const T* value = values_.data();
  const Segment* segment = segments_.data();
  for (size_t b = 0; b < band_ends_.size(); ++b) {
    const T* band = panel + b * band_ * kWidth;
    for (const Segment* end = segments_.data() + band_ends_[b]; segment != end; ++segment) {
      // Two sets of sums, because one multiply-add must wait for the one before.
      simd::Vec<T> even[kVectors] = {}, odd[kVectors] = {};
      T* row = result + segment->row * kWidth;
      SHOAL_UNROLL
      for (Index j = 0; j < kWidth; j += 64 / sizeof(T)) __builtin_prefetch(row + j);
      const T* last = value + 2 * segment->n_pairs;
      do {
        const T *first = band + column[0] * kWidth, *second = band + column[1] * kWidth;
        SHOAL_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          even[v] += value[0] * simd::load(first + v * kLanes);
          odd[v] += value[1] * simd::load(second + v * kLanes);
        }
        column += 2;
      } while ((value += 2) != last);
      SHOAL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        simd::store(row + v * kLanes, simd::load(row + v * kLanes) + (even[v] + odd[v]));
      }
    }
  }
}

template <class T>
void SparseProduct<T>::add_product(const T* panel, int n_vectors, T* result) const {
  simd::with_constant<kPanelVectors>(n_vectors,
                                     [&](auto vectors) { add_product<vectors()>(panel, result); });
}

template class SparseProduct<float>;
template class SparseProduct<double>;

}  // namespace shoal::fourier
