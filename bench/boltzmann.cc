// The Boltzmann kernels on one thread, with dense couplings J ~ N(0, 1/N).
#include "shoal/boltzmann/gibbs.h"

#include <cstdio>
#include <random>

#include "measure.h"
#include "shoal/boltzmann/enumeration.h"
#include "shoal/boltzmann/mean_field.h"

using namespace shoal;
using namespace shoal::boltzmann;

namespace {

Machine random_machine(Index n, Index n_patterns, double field, double temperature) {
  std::mt19937 random(0);
  std::normal_distribution<double> normal;
  Matrix<double> weights = Matrix<double>::Zero(n, n), biases(n_patterns, n);
  for (Index i = 0; i < n; ++i) {
    for (Index j = 0; j < i; ++j) weights(i, j) = weights(j, i) = normal(random) / std::sqrt(n);
  }
  for (double& bias : biases.reshaped()) bias = field * normal(random);
  return {weights, biases, Coding::kSpin, temperature};
}

void time_gibbs(double peak) {
  std::printf("Gibbs. The share of the float32 peak counts N multiply-adds for each update.\n");
  std::printf("%6s %7s %5s %12s %8s %14s\n", "N", "chains", "T", "M updates/s", "of peak",
              "with moments");
  for (const auto& [n_chains, temperature] : {std::pair{64, 1.0}, {1, 1.0}, {64, 0.2}}) {
    for (const Index n : {64, 256, 1024}) {
      const Machine machine = random_machine(n, 1, 0, temperature);
      const Index sweeps = (n_chains == 1 ? 2e7 : 1e8) / (n * n_chains * (1 + n / 256.0));
      const double updates = 1.0 * sweeps * n * n_chains;
      GibbsPlan plan;
      plan.n_samples = plan.n_chains = n_chains;
      plan.thin = sweeps;
      Matrix<int8_t> samples(n_chains, n);
      const Vector<int64_t> columns = Vector<int64_t>::LinSpaced(n, 0, n - 1);
      const double rate = updates / bench::best_seconds(5, [&] {
                            sample(machine, plan, columns, samples, Execution());
                          });
      plan.thin = 1;
      plan.n_samples = sweeps * n_chains;
      const double seconds =
          bench::best_seconds(3, [&] { gibbs_moments(machine, plan, true, Execution()); });
      std::printf("%6td %7d %5.1f %12.0f %7.0f%% %14.0f\n", n, n_chains, temperature, rate / 1e6,
                  100 * rate * n / peak, updates / seconds / 1e6);
    }
  }
}

void time_inference(double peak) {
  constexpr Index kUnits = 256, kPatterns = 64, kSweeps = 20;
  const Machine machine = random_machine(kUnits, kPatterns, 0.5, 2);
  const auto time = [&](Approximation approximation, Index sweeps) {
    return bench::best_seconds(5, [&] {  // A negative tolerance is never met.
      approximate_moments(machine, {approximation, sweeps, -1, {}}, sweeps == 1, Execution());
    });
  };
  const auto report = [&](const char* name, double seconds, double multiply_adds) {
    std::printf("%-36s %8.2f ms %5.0f%%\n", name, 1e3 * seconds,
                100 * multiply_adds / seconds / peak);
  };
  const double squares = 1.0 * kPatterns * kUnits * kUnits;
  std::printf("\nOther kernels, with their share of the float64 peak.\n");
  report("mean field, 64 x 256, 20 sweeps", time(Approximation::kMeanField, kSweeps),
         kSweeps * squares);
  report("TAP, 64 x 256, 20 sweeps", time(Approximation::kTap, kSweeps), 3 * kSweeps * squares);
  report("linear response, 64 x 256", time(Approximation::kLinearResponse, 1),
         squares * kUnits / 2);
  // For each state: about 20 operations in the exponential, and 8 additions.
  const Machine small = random_machine(24, 1, 0.5, 1);
  report("exact moments, 24 units",
         bench::best_seconds(5, [&] { exact_moments(small, true, Execution()); }), 28 * 0x1p24);
}

}  // namespace

int main() {
  const double single = bench::peak<float>(), twice = bench::peak<double>();
  std::printf("%d-bit vectors; peak %.1f (float32) and %.1f (float64) G multiply-adds/s\n\n",
              8 * simd::kBytes, single / 1e9, twice / 1e9);
  time_gibbs(single);
  time_inference(twice);
}
