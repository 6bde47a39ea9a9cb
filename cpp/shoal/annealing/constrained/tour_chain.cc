#include "shoal/annealing/constrained/tour_chain.h"

#include <numeric>
#include <vector>

namespace shoal::annealing::constrained {
namespace {

constexpr int32_t kMostNeighbours = 12;

class TourChain final : public Chain {
 public:
  TourChain(std::shared_ptr<const Matrix<double>> distances, Xoshiro<uint32_t> random)
      : Chain(random),
        owner_(std::move(distances)),
        distances_(*owner_),
        n_(int32_t(distances_.rows())),
        n_neighbours_(std::min(kMostNeighbours, n_ - 1)),
        is_symmetric_(distances_ == distances_.transpose()) {
    std::vector<int32_t> others(n_);
    for (int32_t city = 0; city < n_; ++city) {
      std::iota(others.begin(), others.end(), 0);
      std::ranges::stable_sort(
          others, {}, [&](int32_t to) { return to == city ? HUGE_VAL : distances_(city, to); });
      neighbours_.insert(neighbours_.end(), others.begin(), others.begin() + n_neighbours_);
    }
  }

  void start(VectorView<double> cities, double warmth) override {
    require(cities.size() == n_, "a tour needs each city");
    tour_.assign(cities.begin(), cities.end());
    places_.assign(n_, -1);
    for (int32_t place = 0; const int32_t city : tour_) {
      require(city >= 0 && city < n_ && places_[city] < 0, "a tour needs each city once");
      places_[city] = place++;
    }
    best_ = tour_;
    best_score_ = {0, length()};
    thermostat_.reset(warmth *
                      std::max((distances_.array() - distances_.mean()).abs().mean(), 1e-300));
  }

  void run(Index n_batches, const Stage& stage, Worker& worker) override {
    length_ = length();
    for (Index batch = 0; batch < n_batches; ++batch) {
      thermostat_.start_batch(stage);
      for (Index tried = 0; tried < kBatchMoves; ++tried) try_move(is_symmetric_ && tried % 2);
      worker.checkpoint(100 * kBatchMoves);
    }
  }

  Vector<double> best() const override {
    return Vector<int32_t>::Map(best_.data(), n_).cast<double>();
  }

 private:
  int32_t wrapped(int32_t place) const { return place < n_ ? place : place - n_; }
  int32_t city_at(int32_t place) const { return tour_[wrapped(place)]; }

  // Most of them are near ones, but any can be.
  int32_t next_after(int32_t city) {
    const int32_t rank = below(n_neighbours_ + 1);
    return rank < n_neighbours_ ? neighbours_[city * n_neighbours_ + rank] : below(n_);
  }

  // Places count from that of city a. The tour a b .. c d .. e f becomes a d .. e b .. c f, or
  // a b .. d e becomes a d .. b e.
  void try_move(bool is_reversal) {
    const int32_t first = below(n_), a = tour_[first], b = city_at(first + 1), d = next_after(a);
    const int32_t of_d = wrapped(places_[d] + n_ - first);
    if (of_d < 2) return;
    double rise = distances_(a, d) - distances_(a, b);
    int32_t of_f = of_d + 1;
    if (is_reversal) {
      const int32_t e = city_at(first + of_f);
      rise += distances_(b, e) - distances_(d, e);
    } else {
      const int32_t c = city_at(first + of_d - 1), f = next_after(c);
      of_f = f == a ? n_ : wrapped(places_[f] + n_ - first);
      if (of_f <= of_d) return;
      const int32_t e = city_at(first + of_f - 1);
      rise += distances_(e, b) + distances_(c, f) - distances_(c, d) - distances_(e, f);
    }
    const bool is_taken = rise <= thermostat_.allowance(random_.next());
    thermostat_.count(rise, is_taken);
    if (!is_taken) return;
    if (!is_reversal) {
      reverse(first + 1, first + of_d - 1);
      reverse(first + of_d, first + of_f - 1);
    }
    reverse(first + 1, first + of_f - 1);
    if ((length_ += rise) < best_score_.objective) {
      best_score_.objective = length_;
      best_ = tour_;
    }
  }

  void reverse(int32_t low, int32_t high) {
    for (; low < high; ++low, --high) {
      const int32_t one = wrapped(low), other = wrapped(high);
      std::swap(tour_[one], tour_[other]);
      places_[tour_[one]] = one;
      places_[tour_[other]] = other;
    }
  }

  double length() const {
    double sum = 0;
    for (int32_t place = 0; place < n_; ++place)
      sum += distances_(tour_[place], city_at(place + 1));
    return sum;
  }

  std::shared_ptr<const Matrix<double>> owner_;
  const Matrix<double>& distances_;
  int32_t n_, n_neighbours_;
  bool is_symmetric_;
  std::vector<int32_t> neighbours_, tour_, places_, best_;
  double length_ = 0;
};

}  // namespace

std::unique_ptr<Chain> tour_chain(std::shared_ptr<const Matrix<double>> distances,
                                  Xoshiro<uint32_t> random) {
  require(distances->rows() >= 3 && distances->cols() == distances->rows(),
          "distances must be a square matrix, of three cities or more");
  return std::make_unique<TourChain>(std::move(distances), random);
}

}  // namespace shoal::annealing::constrained
