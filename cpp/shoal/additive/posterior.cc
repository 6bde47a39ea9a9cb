#include "shoal/additive/posterior.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace shoal::additive {
namespace {

constexpr double kLeastSlackShare = 1e-12;

// How many nodes further on each Neighbour is.
std::array<Index, kNeighbours> distances(const Term& term) {
  return {0, 1, term.width - 1, term.width, term.width + 1};
}

// Calls visit(first variable, distance, coefficients' product) for each pair of a contrast's
// entries, with each pair of different ones coming once.
template <class Visit>
void for_each_product(const Contrasts& contrasts, Index contrast, Visit visit) {
  const auto* columns = contrasts.innerIndexPtr();
  const double* values = contrasts.valuePtr();
  const Index end = contrasts.outerIndexPtr()[contrast + 1];
  for (Index one = contrasts.outerIndexPtr()[contrast]; one < end; ++one) {
    for (Index other = one; other < end; ++other) {
      visit(columns[one], columns[other] - columns[one], values[one] * values[other]);
    }
  }
}

}  // namespace

Prior::Prior(Layout layout, VectorView<int64_t> n_parts, VectorView<int64_t> n_contrasts,
             Contrasts contrasts)
    : n_nodes_(layout.n_nodes), contrasts_(std::move(contrasts)) {
  require(n_parts.size() == layout.n_terms() && n_contrasts.size() == layout.n_terms(),
          "each term needs its numbers of parts and of contrasts");
  require((n_parts.array() > 0).all() && (n_contrasts.array() >= 0).all() &&
              n_contrasts.sum() == contrasts_.rows(),
          "the numbers of parts and of contrasts must match the prior");
  contrasts_.makeCompressed();
  Index variable = 0, contrast = 0;
  for (Index number = 0; number < layout.n_terms(); ++number) {
    const Term& term = layout.terms[number];
    const Index furthest_node = term.is_pair() ? term.width + 1 : 1;
    Block block{term, n_parts[number], variable, contrast, n_contrasts[number], 0};
    block.reach = (furthest_node + 1) * block.n_parts - 1;
    for (; contrast < block.first_contrast + block.n_contrasts; ++contrast) {
      for_each_product(contrasts_, contrast, [&](Index first, Index distance, double) {
        require(
            first >= variable && distance >= 0 && first + distance < variable + block.n_variables(),
            "a contrast's variables must ascend, and belong to its term");
        block.reach = std::max(block.reach, distance);
      });
    }
    variable += block.n_variables();
    blocks_.push_back(block);
  }
  require(variable == contrasts_.cols(), "the contrasts must have a column for each variable");
}

Matrix<double> Prior::to_nodes(MatrixView<double> variables) const {
  require(variables.cols() == contrasts_.cols(), "each variable needs a value");
  Matrix<double> nodes = Matrix<double>::Zero(variables.rows(), n_nodes_);
  for (Index output = 0; output < nodes.rows(); ++output) {
    for (const Block& block : blocks_) {
      const double* from = variables.row(output).data() + block.first_variable;
      double* to = &nodes(output, block.term.offset);
      for (Index part = 0; part < block.n_parts; ++part) {
        for (Index k = 0; k < block.term.n_nodes(); ++k) to[k] += from[k * block.n_parts + part];
      }
    }
  }
  return nodes;
}

Matrix<double> Prior::from_nodes(MatrixView<double> nodes) const {
  require(nodes.cols() == n_nodes_, "each node needs a value");
  Matrix<double> variables(nodes.rows(), contrasts_.cols());
  for (Index output = 0; output < nodes.rows(); ++output) {
    for (const Block& block : blocks_) {
      const double* from = nodes.row(output).data() + block.term.offset;
      double* to = &variables(output, block.first_variable);
      for (Index part = 0; part < block.n_parts; ++part) {
        for (Index k = 0; k < block.term.n_nodes(); ++k) to[k * block.n_parts + part] = from[k];
      }
    }
  }
  return variables;
}

Matrix<double> Prior::contrasts(MatrixView<double> variables) const {
  require(variables.cols() == contrasts_.cols(), "each variable needs a value");
  Matrix<double> values(variables.rows(), contrasts_.rows());
  for (Index output = 0; output < values.rows(); ++output) {
    values.row(output).transpose().noalias() = contrasts_ * variables.row(output).transpose();
  }
  return values;
}

Matrix<double> Prior::from_contrasts(MatrixView<double> values) const {
  require(values.cols() == contrasts_.rows(), "each contrast needs a value");
  Matrix<double> gradient(values.rows(), contrasts_.cols());
  for (Index output = 0; output < values.rows(); ++output) {
    gradient.row(output).transpose().noalias() =
        contrasts_.transpose() * values.row(output).transpose();
  }
  return gradient;
}

// Calls function(block, output, place in factors_). The work is `passes` over each band.
template <class Function>
void Posterior::for_each_block(const Execution& execution, double passes, Function function) const {
  const auto cycles = [&](const Prior::Block& block) {
    return passes * block.n_variables() * (block.reach + 8.0);
  };
  double total = 0;
  for (const auto& block : prior_.blocks_) total += n_outputs_ * cycles(block);
  Team(execution, std::ssize(factors_), total).for_each([&](Index task, Worker& worker) {
    const Prior::Block& block = prior_.blocks_[task / n_outputs_];
    function(block, task % n_outputs_, task);
    worker.checkpoint(cycles(block));
  });
}

Posterior::Posterior(const Prior& prior, MatrixView<double> grams, MatrixView<double> precisions,
                     const Execution& execution)
    : prior_(prior),
      n_outputs_(grams.rows()),
      masses_(Matrix<double>::Zero(grams.rows(), prior.n_nodes_)),
      factors_(prior.blocks_.size() * grams.rows()) {
  require(grams.cols() == prior.n_nodes_ * kNeighbours, "each node needs its Gram entries");
  require(precisions.rows() == n_outputs_ && precisions.cols() == prior.contrasts_.rows(),
          "each contrast needs a precision");
  for_each_block(execution, 8, [&](const Prior::Block& block, Index output, Index place) {
    const Index offset = block.term.offset;
    factors_[place] = factor(block, grams.row(output).data() + offset * kNeighbours,
                             precisions.row(output).data(), &masses_(output, offset));
  });
}

Posterior::Factors Posterior::factor(const Prior::Block& block, const double* gram,
                                     const double* precisions, double* masses) const {
  Band band(block.n_variables(), block.reach);
  const Index n_nodes = block.term.n_nodes(), n_parts = block.n_parts;
  const auto steps = distances(block.term);
  for (Index node = 0; node < n_nodes; ++node) {
    for (int neighbour = 0; neighbour < kNeighbours; ++neighbour) {
      const double entry = gram[node * kNeighbours + neighbour];
      if (entry == 0) continue;
      const Index step = steps[neighbour];
      require(node + step < n_nodes && (step + 1) * n_parts <= block.reach + 1,
              "a Gram entry lies outside its term");
      masses[node] += entry;
      if (step > 0) masses[node + step] += entry;
      for (Index part = 0; part < n_parts; ++part) {
        for (Index other = step > 0 ? 0 : part; other < n_parts; ++other) {
          band.at(node * n_parts + part, step * n_parts + other - part) += entry;
        }
      }
    }
  }
  for (Index k = block.first_contrast; k < block.first_contrast + block.n_contrasts; ++k) {
    for_each_product(prior_.contrasts_, k, [&](Index first, Index distance, double product) {
      band.at(first - block.first_variable, distance) += precisions[k] * product;
    });
  }
  band.factor();

  Vector<double> of_variables(block.n_variables());
  for (Index k = 0; k < of_variables.size(); ++k) of_variables[k] = masses[k / n_parts];
  Vector<double> shift = of_variables;
  band.solve(shift.data());
  const double total = std::max(of_variables.sum() / n_parts, 1e-100);
  const double slack = std::max(total - shift.dot(of_variables), kLeastSlackShare * total);
  return {std::move(band), std::move(shift), total, slack};
}

Matrix<double> Posterior::solve(MatrixView<double> gradient, const Execution& execution) const {
  require(gradient.rows() == n_outputs_ && gradient.cols() == prior_.contrasts_.cols(),
          "each variable needs a gradient");
  Matrix<double> steps = gradient;
  for_each_block(execution, 1, [&](const Prior::Block& block, Index output, Index place) {
    const Factors& own = factors_[place];
    auto step = steps.row(output).segment(block.first_variable, block.n_variables()).transpose();
    const double along = own.shift.dot(step) / own.slack;
    own.band.solve(step.data());
    step += along * own.shift;
  });
  return steps;
}

Variances Posterior::variances(const Execution& execution) const {
  Variances found{Matrix<double>(n_outputs_, prior_.contrasts_.rows()),
                  Matrix<double>(n_outputs_, prior_.n_nodes_)};
  for_each_block(execution, 12, [&](const Prior::Block& block, Index output, Index place) {
    const Factors& own = factors_[place];
    const Band inverse = own.band.inverse();
    for (Index k = block.first_contrast; k < block.first_contrast + block.n_contrasts; ++k) {
      double variance = 0, shift = 0;
      for_each_product(prior_.contrasts_, k, [&](Index first, Index distance, double product) {
        variance +=
            (distance ? 2 : 1) * product * inverse.at(first - block.first_variable, distance);
      });
      for (Contrasts::InnerIterator entry(prior_.contrasts_, k); entry; ++entry) {
        shift += entry.value() * own.shift[entry.col() - block.first_variable];
      }
      found.of_contrasts(output, k) = variance + shift * shift / own.slack;
    }
    for (Index node = 0; node < block.term.n_nodes(); ++node) {
      const Index first = node * block.n_parts;
      double variance = 0;
      for (Index part = 0; part < block.n_parts; ++part) {
        for (Index distance = 0; part + distance < block.n_parts; ++distance) {
          variance += (distance ? 2 : 1) * inverse.at(first + part, distance);
        }
      }
      // The term plus its constant has this variance, of which the constant's mean takes 1 / total.
      const double unexplained = 1 - own.shift.segment(first, block.n_parts).sum();
      variance += unexplained * unexplained / own.slack;
      found.of_nodes(output, block.term.offset + node) = std::max(variance - 1 / own.total, 0.0);
    }
  });
  return found;
}

Matrix<double> Posterior::log_determinants() const {
  Matrix<double> found(n_outputs_, std::ssize(prior_.blocks_));
  for (Index place = 0; place < std::ssize(factors_); ++place) {
    const Factors& own = factors_[place];
    found(place % n_outputs_, place / n_outputs_) =
        own.band.log_determinant() + std::log(own.slack / own.total);
  }
  return found;
}

}  // namespace shoal::additive
