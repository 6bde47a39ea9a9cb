// A batch of chains across the lanes: each unit's states in all of them fill one cache line.
//
// One row of neighbours then serves every chain, and an edge costs one load for each vector. With
// float lanes a batch has 16 chains, and a state is 0 or 1. With integer lanes it has 32 or 64, and
// a state is 0 or all ones, which masks a coupling that is a whole number of steps.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "shoal/boltzmann/sparse/machine.h"
#include "shoal/simd.h"

namespace shoal::boltzmann {

template <class T>
struct Lanes {
  static constexpr bool kAreWhole = std::is_integral_v<T>;
  static constexpr int kChains = 64 / sizeof(T), kVectors = 64 / simd::kBytes;
  static constexpr T kOn = kAreWhole ? -1 : 1;
  using Line = std::array<simd::Vec<T>, kVectors>;

  // Whole sums are unsigned, so that they may wrap around.
  using Sum =
      std::conditional_t<kAreWhole, std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>, float>;

  // A whole coupling is repeated to fill 32 bits, so that a plain load spreads it over the lanes.
  struct Edge {
    uint32_t other;
    std::conditional_t<kAreWhole, uint32_t, float> coupling;
  };

  // Float sums cannot overflow under this. A larger coupling is cut down to it.
  static constexpr double kLargest = 1e28;

  // The machine's edges in multiples of `step`. Unit order[k] of the machine becomes unit k.
  struct Graph {
    Graph(const SparseMachine& machine, double step, const std::vector<uint32_t>& order)
        : starts{0} {
      std::vector<uint32_t> place_of(order.size());
      for (uint32_t k = 0; k < order.size(); ++k) place_of[order[k]] = k;
      edges.reserve(machine.edges.size());
      for (const uint32_t unit : order) {
        for (const auto [other, coupling] : machine.edges_of(unit)) {
          if constexpr (kAreWhole) {
            edges.push_back({place_of[other], (sizeof(T) == 1 ? 0x01010101u : 0x00010001u) *
                                                  Sum(std::lrint(coupling / step))});
          } else {
            edges.push_back({place_of[other], narrow(coupling / step)});
          }
        }
        starts.push_back(std::ssize(edges));
      }
    }

    std::vector<Index> starts;
    std::vector<Edge> edges;
  };

  static std::vector<uint32_t> plain_order(Index n_units) {
    std::vector<uint32_t> order(n_units);
    std::iota(order.begin(), order.end(), 0);
    return order;
  }

  static float narrow(double value) {
    return static_cast<float>(std::clamp(value, -kLargest, kLargest));
  }

  // Adds the couplings to those neighbours that are on.
  SHOAL_INLINE static Line add_edges(const Edge* edge, const Edge* end, const Line* states,
                                     Line sums) {
    const auto add = [&](const Edge& one, Line& to) __attribute__((always_inline)) {
      SHOAL_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if constexpr (kAreWhole) {
          const auto masked = simd::as<uint32_t>(states[one.other][v]) & one.coupling;
          to[v] = simd::as<T>(simd::as<Sum>(to[v]) + simd::as<Sum>(masked));
        } else {
          to[v] += one.coupling * states[one.other][v];
        }
      }
    };
    Line second{}, third{}, fourth{};  // Separate sums hide the latency of adding.
    for (; end - edge >= 4; edge += 4) {
      add(edge[0], sums), add(edge[1], second), add(edge[2], third), add(edge[3], fourth);
    }
    for (; edge < end; ++edge) add(*edge, sums);
    SHOAL_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      using simd::as;
      sums[v] =
          as<T>((as<Sum>(sums[v]) + as<Sum>(second[v])) + (as<Sum>(third[v]) + as<Sum>(fourth[v])));
    }
    return sums;
  }

  SHOAL_INLINE static Line filled(T value) {
    Line line;
    SHOAL_UNROLL
    for (auto& vector : line) vector = simd::broadcast(value);
    return line;
  }

  static T get(const Line& line, Index chain) {
    return line[chain / simd::kLanes<T>][chain % simd::kLanes<T>];
  }
  static void set(Line& line, Index chain, T value) {
    line[chain / simd::kLanes<T>][chain % simd::kLanes<T>] = value;
  }

  // The states as one bit each, in a form from which a chain can be read quickly.
  class Snapshot {
   public:
    void take(const simd::Buffer<Line>& states) {
      n_ = std::ssize(states);
      planes_.resize(n_ * kPlanes);
      uint8_t* planes = planes_.data();
      for (Index i = 0, n = n_; i < n; ++i) {
        uint64_t bits = 0;
        for (int v = 0; v < kVectors; ++v) {
          using Mask = std::conditional_t<kAreWhole, int8_t, int32_t>;
          bits |= uint64_t{simd::bitmask(simd::as<Mask>(states[i][v] != 0))}
                  << v * simd::kLanes<Mask>;
        }
        for (int plane = 0; plane < kPlanes; ++plane) planes[plane * n + i] = bits >> 8 * plane;
      }
    }

    void read(Index chain, uint8_t* __restrict on) const {
      const uint8_t *plane = planes_.data() + chain * kBits / 8 * n_, bit = 1 << chain * kBits % 8;
      for (Index i = 0, n = n_; i < n; ++i) on[i] = (plane[i] & bit) != 0;
    }

   private:
    // A mask has a bit for each byte of a whole number, and one for a float.
    static constexpr int kBits = kAreWhole ? sizeof(T) : 1, kPlanes = kChains * kBits / 8;

    Index n_ = 0;
    std::vector<uint8_t> planes_;  // [byte of the mask][unit]
  };
};

}  // namespace shoal::boltzmann
