// Parallel loops that can be interrupted, and whose results do not depend on the thread count.
//
// Threads live for one loop. There is no pool, so a forked child inherits nothing that could hang.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>

#include "shoal/types.h"

namespace shoal {

// How one call may run.
class Execution {
 public:
  // `poll` is called on the calling thread, about ten times a second. It stops the call by
  // throwing, and the caller then gets that exception.
  explicit Execution(int n_threads = 1, std::function<void()> poll = {});

  int n_threads() const { return n_threads_; }
  void poll_if_due() const;

 private:
  int n_threads_;
  std::function<void()> poll_;
  mutable std::chrono::steady_clock::time_point last_poll_;
};

class Team;

// One thread of a loop.
class Worker {
 public:
  Worker(Team& team, int index) : team_(team), index_(index) {}

  // In [0, Team::n_workers()): the place of this thread's scratch memory.
  int index() const { return index_; }

  // Records roughly how many cycles of work were just done, and throws if the loop must stop.
  // A task calls this at least every few milliseconds.
  void checkpoint(double cycles) {
    if ((cycles_ += cycles) > 1e6) check();
  }

 private:
  void check();

  Team& team_;
  int index_;
  double cycles_ = 0;
};

// Runs tasks 0 .. n_tasks - 1, once. The first exception from a task stops the others and is
// rethrown when all threads have ended.
class Team {
 public:
  // `cycles` estimates the whole loop's work: small jobs are not worth starting a thread for.
  Team(const Execution& execution, Index n_tasks, double cycles);

  int n_workers() const { return n_workers_; }
  int n_slots() const { return n_workers_ == 1 ? 1 : 2 * n_workers_; }

  void for_each(const std::function<void(Index task, Worker&)>& run);

  // `compute` leaves a task's result in a slot that the caller owns, one of n_slots(). `merge` is
  // then called for each task in turn, from 0, and never on two threads at once.
  void reduce(const std::function<void(Index task, int slot, Worker&)>& compute,
              const std::function<void(Index task, int slot)>& merge);

 private:
  friend class Worker;
  struct Stopped {};

  void check(int worker);
  void guard(const std::function<void()>& body);
  void wait(std::unique_lock<std::mutex>& lock, int worker, const std::function<bool()>& ready);

  const Execution& execution_;
  Index n_tasks_;
  int n_workers_;
  std::atomic<bool> stopped_ = false;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace shoal
