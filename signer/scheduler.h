// Runs jobs: a thread for each slot of each processor, around a `Dispatcher` under one lock. Each
// slot of the CPU has a second thread, for the urgent turns that interrupt its bulk ones.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <thread>

#include "core/mutex.h"
#include "signer/bulk_pauser.h"
#include "signer/engines/backlog.h"
#include "signer/execution.h"
#include "signer/scheduling/admission.h"
#include "signer/scheduling/dispatcher.h"
#include "signer/side_task.h"

namespace rnsign {

// Safe to use from many threads.
class Scheduler {
 public:
  // `observer` may be null. `on_fault` must set the engine aside before it returns, or the work
  // goes back to it. `after_turn`, unless it is null, hears of the backlog after each turn.
  Scheduler(const Clock& clock, size_t max_queue, Observer* observer,
            std::function<void(const Fault&)> on_fault,
            std::function<void(const Backlog&)> after_turn);
  ~Scheduler() { Stop(); }

  // Fails the jobs that are left, and all later ones, with UNAVAILABLE, and ends its threads.
  void Stop();

  // Needs: the CPU comes first. The instances outlive the scheduler.
  void AddProcessor(ProcessorKind kind, size_t slots, std::vector<EngineInstance*> instances);

  // Every job is answered through `done`, possibly before this returns. One that `Admission`
  // refuses gets UNAVAILABLE. Needs: a job of at least one row.
  void Submit(const std::shared_ptr<Job>& job);
  void Cancel(const std::shared_ptr<Job>& job);
  // Whether such a job would be taken now. Asking first saves the work of padding it.
  absl::Status HasRoomFor(const Demand& demand);
  QueueDepth Depth();
  // Looks at the waiting work again, because what the engines serve has changed.
  void Review();

 private:
  struct Worker {
    std::condition_variable wake;
    std::optional<Assignment> assignment;
    std::shared_ptr<SideTask> side_task;
    bool side_task_is_urgent = false;
    std::thread thread;
  };
  struct Slot {
    explicit Slot(const Clock& clock) : pauser(clock) {}

    Worker worker;
    Worker interrupter;  // Without a thread on a GPU.
    BulkPauser pauser;
  };
  class CpuPartner;

  // What must wait until the lock is released. Its destructor does it, so it is declared first.
  struct Outbox {
    ~Outbox();

    std::vector<Worker*> to_wake;
    std::vector<std::pair<std::shared_ptr<Job>, absl::Status>> answers;
  };

  void Work(size_t processor, size_t slot, Worker& worker, BulkPauser& pauser);
  void WatchDeadlines();
  void Run(const Assignment& assignment, BulkPauser& pauser);
  // Returns for how long `work` stood still.
  Seconds RunPausably(absl::FunctionRef<void()> work, bool urgent, BulkPauser& pauser);
  void Report(const Assignment& assignment, const Outcome& outcome);

  Time NextAlarm() const RNSIGN_REQUIRES(mutex_);
  void NoteBacklog(Time now) RNSIGN_REQUIRES(mutex_);
  void Accept(const std::shared_ptr<Job>& job) RNSIGN_REQUIRES(mutex_);
  void Retire(std::shared_ptr<Job> job, absl::Status status, Outbox& outbox)
      RNSIGN_REQUIRES(mutex_);
  void Settle(const Assignment& assignment, const Outcome& outcome, Outbox& outbox)
      RNSIGN_REQUIRES(mutex_);
  // Drops the jobs that have expired, and gives work to every slot that should have some.
  void Dispatch(Outbox& outbox) RNSIGN_REQUIRES(mutex_);

  const Clock& clock_;
  Observer* const observer_;
  const std::function<void(const Fault&)> on_fault_;
  const std::function<void(const Backlog&)> after_turn_;
  std::atomic<Time> urgent_expected_until_;

  Mutex mutex_;
  Admission admission_ RNSIGN_GUARDED_BY(mutex_);
  Dispatcher dispatcher_ RNSIGN_GUARDED_BY(mutex_);
  Backlog backlog_ RNSIGN_GUARDED_BY(mutex_);
  std::deque<std::deque<Slot>> slots_ RNSIGN_GUARDED_BY(mutex_);  // By processor.
  // By deadline and ticket.
  std::map<std::pair<Time, uint64_t>, std::shared_ptr<Job>> live_ RNSIGN_GUARDED_BY(mutex_);
  uint64_t next_ticket_ RNSIGN_GUARDED_BY(mutex_) = 1;  // A job never accepted keeps ticket 0.
  bool stopping_ RNSIGN_GUARDED_BY(mutex_) = false;
  Time alarm_ RNSIGN_GUARDED_BY(mutex_) = kNever;  // When `watcher_` will next wake by itself.
  std::condition_variable alarm_moved_;
  std::thread watcher_;
};

}  // namespace rnsign
