#include "shoal/annealing/constrained/ejection.h"

#include <limits>
#include <ranges>

namespace shoal::annealing::constrained {
namespace {

constexpr Index kMostMoves = 64;    // that mend, in one chain
constexpr Index kMostChoices = 64;  // that are tried in one row, or in one group
constexpr Index kMostFollowers = 256;
constexpr double kNone = std::numeric_limits<double>::infinity();

}  // namespace

template <class Visit>
void Ejection::for_some(Index begin, Index end, Index most, Visit visit) {
  Index place = begin + draw_below(random_, int32_t(end - begin));
  for (Index left = std::min(end - begin, most); left > 0; --left) {
    visit(place);
    if (++place == end) place = begin;
  }
}

double Ejection::follow(const Move& first, const Weights& weights) {
  for (const Move& move : moves_) {
    for (int k = 0; k < move.size; ++k) is_used_[move.variables[k]] = false;
  }
  moves_.clear();
  weights_ = weights;
  rise_ = 0;
  work_ = 0;
  const std::vector<int32_t>& broken = state_.broken_rows();
  const size_t n_before = broken.size();
  Choice next{first, kNone};
  try_move(first, next);
  while (next.rise < kNone) {
    take(next);
    next.rise = kNone;
    if (broken.size() > n_before && std::ssize(moves_) < kMostMoves) mend(broken.back(), next);
  }
  if (broken.size() <= n_before) {
    for (int k = 0; k < first.size; ++k) use_room(first.variables[k]);
  }
  return rise_;
}

void Ejection::undo() {
  for (const Move& move : moves_ | std::views::reverse) state_.apply(move.undone());
}

void Ejection::mend(int32_t row, Choice& best) {
  const Sparse& rows = problem_.rows.by_row;
  const double lack = state_.lack_of(row);
  for_some(rows.begin(row), rows.end(row), kMostChoices, [&](Index p) {
    if (rows.values[p] == 0) return;
    const double wanted = lack / rows.values[p];
    try_change(rows.columns[p], std::copysign(std::ceil(std::abs(wanted)), wanted), best);
  });
}

// Turns on the grouped variables of its rows, where that gains and breaks nothing.
void Ejection::use_room(int32_t variable) {
  const Sparse &columns = problem_.rows.by_variable, &rows = problem_.rows.by_row;
  Index left = kMostFollowers;
  for_some(columns.begin(variable), columns.end(variable), kMostFollowers, [&](Index entry) {
    const int32_t row = columns.columns[entry];
    const Index end = rows.find(row, problem_.n_grouped());
    for_some(rows.begin(row), end, left, [&](Index p) {
      Choice best{{}, 0};
      try_change(rows.columns[p], 1, best);
      if (best.rise < 0 && state_.effect_of(best.move, weights_).n_broken <= 0) take(best);
      --left;
    });
  });
}

void Ejection::try_change(int32_t v, double change, Choice& best) {
  ++work_;
  change = state_.bounded(v, change);
  if (change == 0 || is_used_[v]) return;
  if (v >= problem_.n_grouped()) return try_move({1, {v}, {change}, {-1, -1}}, best);
  const Problem::Group& group = problem_.by_group[problem_.group_of[v]];
  if (!group.shifts) return;
  const auto shift = [&](Index slot, Index to) {
    const int32_t from = state_.on_in(slot);
    if (state_.value(to) != 0 || is_used_[from] || is_used_[to]) return;
    try_move({2, {from, int32_t(to)}, {-1, 1}, {int32_t(slot), -1}}, best);
  };
  Index slot = group.first_slot;
  if (change > 0) {
    return for_some(slot, slot + group.n_slots, kMostChoices, [&](Index own) { shift(own, v); });
  }
  while (state_.on_in(slot) != v) ++slot;
  for_some(group.first, group.first + group.size, kMostChoices, [&](Index to) { shift(slot, to); });
}

void Ejection::try_move(const Move& move, Choice& best) {
  const Effect effect = state_.effect_of(move, weights_);
  const double rise = state_.change_in_objective(move) + effect.soft_cost + effect.penalty;
  if (rise < best.rise) best = {move, rise};
  const Sparse& columns = problem_.rows.by_variable;
  for (int k = 0; k < move.size; ++k) {
    work_ += 2 + columns.end(move.variables[k]) - columns.begin(move.variables[k]);
  }
}

void Ejection::take(const Choice& choice) {
  const auto& [move, rise] = choice;
  state_.apply(move);
  moves_.push_back(move);
  rise_ += rise;
  for (int k = 0; k < move.size; ++k) {
    const int32_t v = move.variables[k];
    is_used_[v] = true;
    for (const Sparse* own : {&problem_.objective.couplings, &problem_.conflicts}) {
      work_ += own->end(v) - own->begin(v);
    }
  }
}

}  // namespace shoal::annealing::constrained
