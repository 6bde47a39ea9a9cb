#include "shoal/mrf/spins/walsh.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "shoal/exp.h"

namespace shoal::mrf {
namespace {

using Lanes = simd::Vec<double>;
constexpr int kLaneUnits = std::countr_zero(unsigned{simd::kLanes<double>});
// The lowest units' states are transformed in registers.
constexpr int kLeafUnits = 4, kLeafStates = 1 << kLeafUnits;

// kChoose[k][n] sets have k of n units.
constexpr auto kChoose = [] {
  std::array<std::array<int, kMostUnits + 1>, kHighestOrder + 1> table{};
  table[0].fill(1);
  for (int k = 1; k <= kHighestOrder; ++k) {
    for (int n = 1; n <= kMostUnits; ++n) table[k][n] = table[k][n - 1] + table[k - 1][n - 1];
  }
  return table;
}();

constexpr int n_sets(int n, int order) {
  int total = 0;
  for (int k = 0; k <= order; ++k) total += kChoose[k][n];
  return total;
}

// Sets are ordered by size, and then as binary numbers. Within a size, those without the highest
// unit thus come first, which lets `join` work on whole runs.
constexpr int place(uint32_t set, int n) {
  int k = 0, rank = 0;
  for (; set; set &= set - 1) rank += kChoose[++k][std::countr_zero(set)];
  return n_sets(n, k - 1) + rank;
}

constexpr auto kLeafPlaces = [] {
  std::array<int, kLeafStates> places{};
  for (uint32_t set = 0; set < kLeafStates; ++set) places[set] = place(set, kLeafUnits);
  return places;
}();

// The transform over n units, from those over n - 1 with the last one off and on.
template <class T>
void join(const T* off, const T* on, int n, int order, T* out) {
  *out++ = *off + *on;
  for (int k = 1; k <= order; ++k) {
    const int with = kChoose[k - 1][n - 1], without = kChoose[k][n - 1];
    for (int i = with; i < with + without; ++i) *out++ = off[i] + on[i];
    for (int i = 0; i < with; ++i) *out++ = *on++ - *off++;
  }
}

// Joins the transforms of 2^(n - n_low) equal parts, which follow one another in `parts`.
void join_parts(std::vector<double>& parts, int n_low, int n, int order) {
  std::vector<double> joined;
  for (int k = n_low + 1; k <= n; ++k) {
    const size_t from = n_sets(k - 1, order), to = n_sets(k, order);
    joined.resize(to << (n - k));
    for (size_t p = 0; p < size_t{1} << (n - k); ++p) {
      join(&parts[2 * p * from], &parts[(2 * p + 1) * from], k, order, &joined[p * to]);
    }
    parts.swap(joined);
  }
}

double spin(uint64_t state, int unit) { return state >> unit & 1 ? 1 : -1; }

// The log weight of the units from `first` to `end`, whose values are the bits of `state`.
double log_weight(const Model& model, int first, int end, uint64_t state, bool with_fields) {
  double total = 0;
  for (int i = first; i < end; ++i) {
    double field = with_fields ? model.fields[i] : 0;
    for (int j = first; j < i; ++j) field += model.couplings(i, j) * spin(state, j - first);
    total += field * spin(state, i - first);
  }
  return total;
}

// Transforms over the lowest `n_low` units. Each lane has its own state of the higher ones.
class Descent {
 public:
  Descent(const Model& model, int n_low, int order, Worker& worker)
      : model_(model),
        n_low_(n_low),
        order_(order),
        size_(std::max(n_sets(n_low, order), kLeafStates)),
        worker_(worker),
        fields_((n_low + 1) * n_low),
        halves_(2 * (n_low + 1) * size_),
        leaves_((n_low - kLeafUnits + 1) * kLeafStates) {}

  // Writes the transforms of exp(log weight - peak) for simd::kLanes<double> high states. Returns
  // the peak.
  double run(uint64_t first_state, double* parts) {
    const int n = static_cast<int>(model_.n_units()), size = n_sets(n_low_, order_);
    Lanes weight{};
    for (int lane = 0; lane < simd::kLanes<double>; ++lane) {
      weight[lane] = log_weight(model_, n_low_, n, first_state + lane, true);
      for (int i = 0; i < n_low_; ++i) {
        double field = model_.fields[i];
        for (int j = n_low_; j < n; ++j) {
          field += model_.couplings(i, j) * spin(first_state + lane, j - n_low_);
        }
        fields(n_low_)[i][lane] = field;
      }
    }
    prepare_leaves(first_state);
    Lanes* out = half(n_low_, 0);
    *out = simd::broadcast(-HUGE_VAL);
    descend<true>(n_low_, 0, weight, out);
    double peak = (*out)[0];
    for (int lane = 1; lane < simd::kLanes<double>; ++lane) peak = std::max(peak, (*out)[lane]);
    descend<false>(n_low_, 0, weight - peak, out);
    for (int lane = 0; lane < simd::kLanes<double>; ++lane) {
      for (int i = 0; i < size; ++i) parts[lane * size + i] = out[i][lane];
    }
    return peak;
  }

 private:
  Lanes* fields(int n) { return &fields_[n * n_low_]; }
  Lanes* half(int n, int which) { return &halves_[(2 * n + which) * size_]; }

  void prepare_leaves(uint64_t first_state) {
    std::array<Lanes, kMostUnits + 1> potentials{};
    for (int n_on = 0; n_on <= n_low_ && model_.potential.size(); ++n_on) {
      for (int lane = 0; lane < simd::kLanes<double>; ++lane) {
        potentials[n_on][lane] = model_.potential[n_on + std::popcount(first_state + lane)];
      }
    }
    for (unsigned s = 0; s < kLeafStates; ++s) {
      const double own = log_weight(model_, 0, kLeafUnits, s, false);
      for (int n_on = 0; n_on <= n_low_ - kLeafUnits; ++n_on) {
        leaves_[n_on * kLeafStates + s] = own + potentials[n_on + std::popcount(s)];
      }
    }
  }

  // `n_on` counts the low units from n upwards that are on. With kPeak, this only raises *out to
  // the largest log weight.
  template <bool kPeak>
  void descend(int n, int n_on, Lanes weight, Lanes* out) {
    if (n == kLeafUnits) return leaf<kPeak>(&leaves_[n_on * kLeafStates], weight, out);
    if (n == 12) worker_.checkpoint(Spectrum::cycles(n + kLaneUnits) / 2);
    const Lanes* from = fields(n);
    const double* couplings = model_.couplings.row(n - 1).data();
    Lanes* to = fields(n - 1);
    for (int on = 0; on < 2; ++on) {
      const double sign = 2 * on - 1;
      for (int i = 0; i < n - 1; ++i) to[i] = from[i] + sign * couplings[i];
      descend<kPeak>(n - 1, n_on + on, weight + sign * from[n - 1], kPeak ? out : half(n - 1, on));
    }
    if (!kPeak) join(half(n - 1, 0), half(n - 1, 1), n, order_, out);
  }

  template <bool kPeak>
  SHOAL_INLINE void leaf(const Lanes* own, Lanes weight, Lanes* out) {
    const Lanes* field = fields(kLeafUnits);
    Lanes x[kLeafStates] = {weight};
    SHOAL_UNROLL
    for (int i = 0; i < kLeafUnits; ++i) {
      SHOAL_UNROLL
      for (int s = 0; s < 1 << i; ++s) {
        x[s + (1 << i)] = x[s] + field[i];
        x[s] -= field[i];
      }
    }
    SHOAL_UNROLL
    for (int s = 0; s < kLeafStates; ++s) {
      x[s] = kPeak ? x[s] + own[s] : simd::exp_negative(x[s] + own[s]);
    }
    SHOAL_UNROLL
    for (int bit = 1; bit < kLeafStates; bit *= 2) {
      SHOAL_UNROLL
      for (int s = 0; s < kLeafStates; ++s) {
        if (s & bit) continue;
        const Lanes off = x[s], on = x[s + bit];
        x[s] = kPeak ? (off > on ? off : on) : off + on;
        x[s + bit] = on - off;
      }
    }
    if constexpr (kPeak) {
      *out = *out > x[0] ? *out : x[0];
    } else {
      SHOAL_UNROLL
      for (int s = 0; s < kLeafStates; ++s) out[kLeafPlaces[s]] = x[s];
    }
  }

  const Model& model_;
  int n_low_, order_, size_;
  Worker& worker_;
  simd::Buffer<Lanes> fields_, halves_;
  // [how many other low units are on][state of the leaf]: its own couplings, and the potential.
  simd::Buffer<Lanes> leaves_;
};

}  // namespace

template <class ForEach>
void Spectrum::compute(const Model& model, int order, const ForEach& for_each) {
  require(model.n_units() <= kMostUnits, "too many units to enumerate");
  require(order >= 0 && order <= kHighestOrder, "moments have an order from 0 to 4");
  const int n = n_units_ = static_cast<int>(model.n_units());
  int n_low = 0;
  double peak;
  if (n < kLeafUnits + kLaneUnits) {
    for (unsigned state = 0; state < 1u << n; ++state) {
      moments_.push_back(log_weight(model, 0, n, state, true) +
                         model.potential_at(std::popcount(state)));
    }
    peak = *std::ranges::max_element(moments_);
    for (double& weight : moments_) weight = std::exp(weight - peak);
  } else {
    // At most 32 tasks, and none of them tiny.
    n_low = std::min(n - kLaneUnits, std::max(15, n - kLaneUnits - 5));
    const Index n_tasks = Index{1} << (n - n_low - kLaneUnits);
    std::vector<double> peaks(n_tasks);
    moments_.resize(n_tasks * simd::kLanes<double> * n_sets(n_low, order));
    auto parts =
        Matrix<double>::Map(moments_.data(), n_tasks, simd::kLanes<double> * n_sets(n_low, order));
    for_each(n_tasks, [&](Index task, Worker& worker) {
      peaks[task] =
          Descent(model, n_low, order, worker).run(task * simd::kLanes<double>, &parts(task, 0));
    });
    peak = std::ranges::max(peaks);
    for (Index task = 0; task < n_tasks; ++task) parts.row(task) *= std::exp(peaks[task] - peak);
  }
  join_parts(moments_, n_low, n, order);
  const double total = moments_[0];
  log_partition_ = peak + std::log(total);
  for (double& value : moments_) value /= total;
}

Spectrum::Spectrum(const Model& model, int order, const Execution& execution) {
  compute(model, order, [&](Index n_tasks, const auto& task) {
    Team(execution, n_tasks, cycles(model.n_units())).for_each(task);
  });
}

Spectrum::Spectrum(const Model& model, int order, Worker& worker) {
  compute(model, order, [&](Index n_tasks, const auto& task) {
    for (Index t = 0; t < n_tasks; ++t) task(t, worker);
  });
}

double Spectrum::moment(uint32_t set) const { return moments_[place(set, n_units_)]; }

}  // namespace shoal::mrf
