#include "shoal/annealing/constrained/weighted_chain.h"

#include <utility>

#include "shoal/annealing/constrained/ejection.h"
#include "shoal/annealing/constrained/state.h"

namespace shoal::annealing::constrained {
namespace {

constexpr double kWeightRange = 1e9;  // on either side of the first weights
// All weights fall by these shares of the rate at which those of broken constraints rise: while
// none is broken, and at other times. They were tuned on job shops and assignments.
constexpr double kFeasibleFall = 0.4, kSteadyFall = 0.01;
// What ejection chains may read for each plain move. They then take about half of the time.
constexpr Index kEjectionWork = 6;

class WeightedChain final : public Chain {
 public:
  WeightedChain(std::shared_ptr<const Problem> problem, Xoshiro<uint32_t> random)
      : Chain(random),
        owner_(std::move(problem)),
        problem_(*owner_),
        state_(problem_),
        ejection_(problem_, state_, random_) {}

  void start(VectorView<double> values, double warmth) override {
    state_.set(values);
    best_ = values;
    best_score_ = state_.score();
    state_.forget_changes();
    double sum = 0, count = 0;
    Move move;
    for (Index tried = 0; tried < 4 * kBatchMoves; ++tried) {
      if (!propose(move) || std::abs(move.changes[0]) > 1) continue;
      const double size = std::abs(state_.change_in_objective(move));
      sum += size;
      count += size > 0;
    }
    scale_ = count ? sum / count : 1;
    thermostat_.reset(warmth * scale_);
    weights_.setConstant(1 + problem_.n_rows(), scale_);
    shared_weight_ = 1;
  }

  void run(Index n_batches, const Stage& stage, Worker& worker) override {
    // Sums of fractions drift, so they are computed again once that costs little beside the moves.
    if ((work_ += n_batches * kBatchMoves) > state_.work_to_refresh()) {
      state_.refresh();
      work_ = 0;
    }
    for (Index batch = 0; batch < n_batches; ++batch) {
      thermostat_.start_batch(stage);
      run_batch();
      if (problem_.n_rows()) run_ejections();
      reweigh(stage.weight_rate);
      worker.checkpoint(100 * kBatchMoves);
    }
  }

  Vector<double> best() const override { return best_; }

 private:
  void run_batch() {
    const bool has_others = problem_.n_rows() || problem_.conflicts.values.size();
    const Weights weights{weights_.data(), shared_weight_};
    double relief = state_.penalty(weights);  // the most that a move could take off the penalty
    Move move;
    for (Index tried = 0; tried < kBatchMoves; ++tried) {
      if (!propose(move)) continue;
      const double allowance = thermostat_.allowance(random_.next());
      double rise = state_.change_in_objective(move);
      bool is_record = false;
      const double least = has_others ? rise - relief + state_.least_penalty(move, weights) : rise;
      if (!has_others || least > allowance) {
        rise = least;
      } else {
        const Effect effect = state_.effect_of(move, weights);
        const Score score = state_.score();
        is_record = Score{score.n_broken + effect.n_broken,
                          score.objective + rise + effect.soft_cost} < best_score_;
        rise += effect.soft_cost + effect.penalty;
        if (rise <= allowance) relief += effect.soft_cost + effect.penalty;
      }
      const bool is_taken = rise <= allowance;
      thermostat_.count(rise, is_taken);
      if (!is_taken && !is_record) continue;
      state_.apply(move);
      keep_if_best();
      if (!is_taken) state_.apply(move.undone());
    }
  }

  void run_ejections() {
    const Weights weights{weights_.data(), shared_weight_};
    Move move;
    for (credit_ += kEjectionWork * kBatchMoves; credit_ > 0; credit_ -= 4) {
      if (!propose(move)) continue;
      const double rise = ejection_.follow(move, weights);
      credit_ -= ejection_.work();
      keep_if_best();
      if (rise > thermostat_.allowance(random_.next())) ejection_.undo();
    }
  }

  SHOAL_INLINE void keep_if_best() {
    if (state_.score() < best_score_) {
      best_score_ = state_.score();
      state_.copy_changes(best_);
    }
  }

  void reweigh(double rate) {
    double heaviest = state_.n_conflicts() ? weights_[0] *= 1 + rate : 0;
    for (const int32_t row : state_.broken_rows()) {
      heaviest = std::max(heaviest, weights_[1 + row] *= 1 + rate);
    }
    double fall = state_.score().n_broken ? kSteadyFall : kFeasibleFall;
    if (heaviest * shared_weight_ > kWeightRange * scale_) fall = 1;
    shared_weight_ /= 1 + rate * fall;
    if (shared_weight_ < 0.5) {
      for (double& weight : weights_)
        weight = std::max(weight * shared_weight_, scale_ / kWeightRange);
      shared_weight_ = 1;
    }
  }

  // False if the draw makes no move.
  SHOAL_INLINE bool propose(Move& move) {
    const uint64_t product = uint64_t(random_.next()) * problem_.n_variables();
    const int32_t v = int32_t(product >> 32);
    const bool is_compound = uint32_t(product) >> 31;
    if (v >= problem_.n_grouped()) return step(v, is_compound, move);
    const Problem::Group& group = problem_.by_group[problem_.group_of[v]];
    const int32_t slot = group.first_slot + (group.n_slots > 1 ? below(group.n_slots) : 0);
    if (group.swaps && (is_compound || !group.shifts)) return swap(group, slot, move);
    move = {2, {state_.on_in(slot), v}, {-1, 1}, {slot, -1}};
    return state_.value(v) == 0;
  }

  // Two groups each take the label that the other gives up.
  SHOAL_INLINE bool swap(const Problem::Group& group, int32_t slot, Move& move) {
    const int32_t other = group.first_partner + below(group.n_partners);
    const int32_t u = state_.on_in(slot), w = state_.on_in(other);
    const int32_t to_u = labelled(group, problem_.groups.labels[w]);
    const int32_t to_w =
        labelled(problem_.by_group[problem_.group_of[w]], problem_.groups.labels[u]);
    move = {4, {u, to_u, w, to_w}, {-1, 1, -1, 1}, {slot, other}};
    return to_u >= 0 && to_w >= 0 && to_u != to_w && state_.value(to_u) == 0 &&
           state_.value(to_w) == 0;
  }

  // The group's variable with this label, or -1.
  SHOAL_INLINE int32_t labelled(const Problem::Group& group, int32_t label) const {
    const int32_t *labels = &problem_.groups.labels[group.first], *end = labels + group.size;
    if (label < group.size && labels[label] == label) return group.first + label;
    const int32_t* found = std::lower_bound(labels, end, label);
    return found < end && *found == label ? group.first + int32_t(found - labels) : -1;
  }

  // Changes a variable that is in no group. A compound step makes up for that in one of its rows.
  SHOAL_INLINE bool step(int32_t v, bool is_compound, Move& move) {
    const double range = problem_.upper[v] - problem_.lower[v];
    double change = problem_.lower[v] + problem_.upper[v] - 2 * state_.value(v);
    if (range > 1) {  // Half of the steps are of 1, and the rest are spread over all sizes.
      const uint32_t bits = random_.next();
      const double size = bits & 2 ? 1 : std::ceil(std::pow(range, bits * 0x1p-32));
      change = state_.bounded(v, bits & 1 ? size : -size);
    }
    move = {1, {v}, {change}, {-1, -1}};
    const Sparse &columns = problem_.rows.by_variable, &rows = problem_.rows.by_row;
    if (!problem_.n_rows() || !is_compound || columns.begin(v) == columns.end(v))
      return change != 0;
    const Index entry = columns.begin(v) + below(int32_t(columns.end(v) - columns.begin(v)));
    const Index row = columns.columns[entry];
    const Index partner = rows.begin(row) + below(int32_t(rows.end(row) - rows.begin(row)));
    const int32_t w = rows.columns[partner];
    if (w == v || w < problem_.n_grouped()) return change != 0;
    const double ratio = columns.values[entry] / rows.values[partner];
    const double wanted = -change * (std::isnormal(ratio) ? ratio : 1);
    move.size = 2;
    move.variables[1] = w;
    move.changes[1] =
        state_.bounded(w, std::copysign(std::max(std::rint(std::abs(wanted)), 1.0), wanted));
    return change != 0 && move.changes[1] != 0;
  }

  std::shared_ptr<const Problem> owner_;
  const Problem& problem_;
  State state_;
  Ejection ejection_;
  Index credit_ = 0;  // the work that ejection chains may still do
  Vector<double> best_;
  double scale_ = 1;        // a usual move's change in the objective
  Vector<double> weights_;  // as in `Weights`, each to be multiplied by the next
  double shared_weight_ = 1;
  int64_t work_ = 0;  // since the last refresh
};

}  // namespace

std::unique_ptr<Chain> weighted_chain(std::shared_ptr<const Problem> problem,
                                      Xoshiro<uint32_t> random) {
  return std::make_unique<WeightedChain>(std::move(problem), random);
}

}  // namespace shoal::annealing::constrained
