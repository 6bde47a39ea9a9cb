#include "shoal/parallel.h"

#include <algorithm>
#include <thread>
#include <utility>
#include <vector>

namespace shoal {
namespace {

constexpr std::chrono::milliseconds kPollInterval{100};
constexpr double kCyclesWorthAThread = 5e5;

}  // namespace

Execution::Execution(int n_threads, std::function<void()> poll)
    : n_threads_(n_threads), poll_(std::move(poll)), last_poll_(std::chrono::steady_clock::now()) {
  require(n_threads >= 1, "n_threads must be at least 1");
}

void Execution::poll_if_due() const {
  const auto now = std::chrono::steady_clock::now();
  if (!poll_ || now - last_poll_ < kPollInterval) return;
  last_poll_ = now;
  poll_();
}

void Worker::check() {
  cycles_ = 0;
  team_.check(index_);
}

Team::Team(const Execution& execution, Index n_tasks, double cycles)
    : execution_(execution), n_tasks_(n_tasks) {
  const double useful = std::min(static_cast<double>(n_tasks), cycles / kCyclesWorthAThread);
  n_workers_ = static_cast<int>(std::clamp<double>(useful, 1, execution.n_threads()));
}

void Team::check(int worker) {
  if (stopped_) throw Stopped{};
  if (worker == 0) execution_.poll_if_due();
}

void Team::guard(const std::function<void()>& body) {
  try {
    body();
  } catch (const Stopped&) {
    // The exception that caused the stop is already in error_.
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!error_) error_ = std::current_exception();
    stopped_ = true;
    changed_.notify_all();
  }
}

void Team::wait(std::unique_lock<std::mutex>& lock, int worker,
                const std::function<bool()>& ready) {
  while (!ready()) {
    changed_.wait_for(lock, kPollInterval);
    lock.unlock();
    check(worker);
    lock.lock();
  }
}

void Team::for_each(const std::function<void(Index, Worker&)>& run) {
  std::atomic<Index> next = 0;
  int n_finished = 0;
  const auto work = [&](int index) {
    Worker worker(*this, index);
    for (Index task; !stopped_ && (task = next++) < n_tasks_;) run(task, worker);
    const std::lock_guard lock(mutex_);
    ++n_finished;
    changed_.notify_all();
  };

  std::vector<std::thread> threads;
  guard([&] {
    for (int i = 1; i < n_workers_; ++i) threads.emplace_back([&, i] { guard([&] { work(i); }); });
    work(0);
    std::unique_lock lock(mutex_);
    wait(lock, 0, [&] { return n_finished == n_workers_; });
  });
  for (std::thread& thread : threads) thread.join();
  if (error_) std::rethrow_exception(error_);
}

void Team::reduce(const std::function<void(Index, int, Worker&)>& compute,
                  const std::function<void(Index, int)>& merge) {
  const int slots = n_slots();
  std::vector<bool> filled(slots);
  Index n_merged = 0;
  for_each([&](Index task, Worker& worker) {
    int slot = static_cast<int>(task % slots);
    std::unique_lock lock(mutex_);
    wait(lock, worker.index(), [&] { return task < n_merged + slots; });
    lock.unlock();
    compute(task, slot, worker);
    lock.lock();
    filled[slot] = true;
    if (task != n_merged) return;  // The thread that merges the task before will merge this one.
    for (; filled[slot]; slot = (slot + 1) % slots) {
      lock.unlock();
      merge(n_merged, slot);
      lock.lock();
      filled[slot] = false;
      ++n_merged;
      changed_.notify_all();
    }
  });
}

}  // namespace shoal
