#include "signer/scheduler.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace rnsign {
namespace {

// While there is work, choices are reviewed this often even if nothing happens: an engine may
// stall.
constexpr Seconds kReviewInterval(0.1);

// Bulk turns offer their cores to other threads for this long after an urgent call. A signer that
// gets none is spared the system calls.
constexpr Seconds kUrgentMemory(600);

absl::Status ShuttingDown() { return absl::UnavailableError("the signer is shutting down"); }

absl::Status NoEngineLeft(const Job& job) {
  return absl::InternalError(absl::StrCat(
      job.engine.empty() ? "every engine" : job.engine, " is set aside for ", job.key->Label(),
      " after a failed check, test or launch, which the log describes; "
      "this call released no signature"));
}

void CountSigned(Job& job, const EngineInstance& instance, size_t rows) {
  job.unsigned_rows -= rows;
  const auto entry = std::ranges::find_if(job.signed_by, [&](const EngineCount& each) {
    return each.gpu == instance.gpu() && each.engine == instance.name();
  });
  if (entry == job.signed_by.end()) {
    job.signed_by.push_back({instance.name(), instance.gpu(), rows});
  } else {
    entry->count += rows;
  }
}

}  // namespace

// Lends an idle CPU thread to a lone signature.
class Scheduler::CpuPartner final : public Partner {
 public:
  CpuPartner(Scheduler& scheduler, bool urgent) : scheduler_(scheduler), urgent_(urgent) {}

  bool was_used() const { return was_used_; }

  void RunBoth(absl::FunctionRef<void()> first, absl::FunctionRef<void()> second) override {
    const auto task = std::make_shared<SideTask>(second);
    if (Worker* helper = Recruit(task)) helper->wake.notify_one();
    first();
    task->Join();
  }

 private:
  Worker* Recruit(const std::shared_ptr<SideTask>& task) {
    const MutexLock lock(scheduler_.mutex_);
    Processor& cpu = scheduler_.dispatcher_.processors().front();
    if (!cpu.HasRoom(/*urgent=*/true) || scheduler_.stopping_) return nullptr;
    Worker& helper = scheduler_.slots_.front()[cpu.Occupy({}, scheduler_.clock_.Now())].worker;
    helper.side_task = task;
    helper.side_task_is_urgent = urgent_;
    was_used_ = true;
    return &helper;
  }

  Scheduler& scheduler_;
  const bool urgent_;
  bool was_used_ = false;
};

Scheduler::Scheduler(const Clock& clock, size_t max_queue, Observer* observer,
                     std::function<void(const Fault&)> on_fault,
                     std::function<void(const Backlog&)> after_turn)
    : clock_(clock),
      observer_(observer),
      on_fault_(std::move(on_fault)),
      after_turn_(std::move(after_turn)),
      admission_(max_queue),
      watcher_([this] { WatchDeadlines(); }) {}

Scheduler::Outbox::~Outbox() {
  for (Worker* worker : to_wake) worker->wake.notify_one();
  for (const auto& [job, status] : answers) std::exchange(job->done, nullptr)(*job, status);
}

void Scheduler::Stop() {
  std::vector<std::thread> threads;
  {
    Outbox outbox;
    const MutexLock lock(mutex_);
    if (std::exchange(stopping_, true)) return;
    while (!live_.empty()) Retire(live_.begin()->second, ShuttingDown(), outbox);
    for (Slot& slot : std::views::join(slots_)) {
      for (Worker* worker : {&slot.worker, &slot.interrupter}) {
        outbox.to_wake.push_back(worker);
        if (worker->thread.joinable()) threads.push_back(std::move(worker->thread));
      }
    }
  }
  alarm_moved_.notify_one();
  watcher_.join();
  for (std::thread& thread : threads) thread.join();
}

void Scheduler::AddProcessor(ProcessorKind kind, size_t slots,
                             std::vector<EngineInstance*> instances) {
  const MutexLock lock(mutex_);
  if (stopping_) return;
  RNSIGN_CHECK((kind == ProcessorKind::kCpu) == slots_.empty());
  const size_t processor = slots_.size();
  dispatcher_.processors().emplace_back(kind, slots, std::move(instances));
  slots_.emplace_back();
  for (size_t index = 0; index < slots; ++index) {
    Slot& slot = slots_.back().emplace_back(clock_);
    const auto start = [&](Worker& worker) {
      worker.thread = std::thread(&Scheduler::Work, this, processor, index, std::ref(worker),
                                  std::ref(slot.pauser));
    };
    start(slot.worker);
    if (kind == ProcessorKind::kCpu) start(slot.interrupter);
  }
}

void Scheduler::Submit(const std::shared_ptr<Job>& job) {
  RNSIGN_CHECK(job->size() > 0);
  Outbox outbox;
  const MutexLock lock(mutex_);
  if (stopping_) {
    outbox.answers.emplace_back(job, ShuttingDown());
  } else if (const auto room = admission_.Consider(Admission::DemandOf(*job), clock_.Now());
             room.ok()) {
    for (const auto& other : room->pushed_out)
      Retire(other, admission_.QueueIsFull(Admission::DemandOf(*other)), outbox);
    job->is_in_spare_place = room->is_spare_place;
    Accept(job);
  } else {
    outbox.answers.emplace_back(job, room.status());
  }
  Dispatch(outbox);
}

void Scheduler::Accept(const std::shared_ptr<Job>& job) {
  job->ticket = next_ticket_++;
  job->accepted = clock_.Now();
  job->unsigned_rows = job->size();
  if (job->urgent) urgent_expected_until_ = After(job->accepted, kUrgentMemory);
  admission_.Enter(job, job->accepted);
  live_.emplace(std::pair(job->deadline, job->ticket), job);
  dispatcher_.queue().Push({job, 0, job->size()});
  if (const Time due = NextAlarm(); due < alarm_) {
    alarm_ = due;
    alarm_moved_.notify_one();
  }
}

absl::Status Scheduler::HasRoomFor(const Demand& demand) {
  const MutexLock lock(mutex_);
  return admission_.Consider(demand, clock_.Now()).status();
}

QueueDepth Scheduler::Depth() {
  const MutexLock lock(mutex_);
  return {.bulk = admission_.rows(false), .urgent = admission_.rows(true)};
}

void Scheduler::Review() {
  Outbox outbox;
  const MutexLock lock(mutex_);
  Dispatch(outbox);
}

void Scheduler::Cancel(const std::shared_ptr<Job>& job) {
  Outbox outbox;
  const MutexLock lock(mutex_);
  Retire(job, absl::CancelledError("the call was cancelled"), outbox);
  Dispatch(outbox);
}

void Scheduler::Work(size_t processor, size_t slot, Worker& worker, BulkPauser& pauser) {
  while (true) {
    Outbox outbox;
    MutexLock lock(mutex_);
    worker.wake.wait(lock, [&]() RNSIGN_REQUIRES(mutex_) {
      return worker.assignment || worker.side_task || stopping_;
    });
    const std::optional<Assignment> assignment = std::exchange(worker.assignment, std::nullopt);
    const std::shared_ptr<SideTask> side_task = std::exchange(worker.side_task, nullptr);
    const bool side_task_is_urgent = worker.side_task_is_urgent;
    lock.Unlock();
    if (assignment) {
      Run(*assignment, pauser);
      if (assignment->interrupts) pauser.Release();  // Only now, when its answers have left.
    } else if (side_task) {
      RunPausably([&] { side_task->Help(); }, side_task_is_urgent, pauser);
      lock.Lock();
      dispatcher_.processors()[processor].Vacate(slot);
      Dispatch(outbox);
    } else {
      return;
    }
  }
}

Time Scheduler::NextAlarm() const {
  if (live_.empty()) return kNever;
  return std::min(live_.begin()->first.first, After(clock_.Now(), kReviewInterval));
}

void Scheduler::NoteBacklog(Time now) {
  size_t rows = 0;
  for (const KeyQueue& key_queue : dispatcher_.queue().key_queues()) {
    if (!key_queue.urgent && key_queue.engine.empty()) rows += key_queue.rows;
  }
  backlog_.Note(now, rows);
}

void Scheduler::WatchDeadlines() {
  while (true) {
    Outbox outbox;
    MutexLock lock(mutex_);
    if (stopping_) return;
    alarm_ = NextAlarm();
    if (alarm_ == kNever) {
      alarm_moved_.wait(lock);
      // The job that set the alarm may be gone already. Sleeping until then all the same spares
      // each later call a wake-up of this thread.
      if (alarm_ == kNever || stopping_) continue;
    }
    alarm_moved_.wait_for(lock, alarm_ - clock_.Now());
    Dispatch(outbox);
  }
}

Seconds Scheduler::RunPausably(absl::FunctionRef<void()> work, bool urgent, BulkPauser& pauser) {
  if (!urgent) return pauser.Run(work, clock_.Now() < urgent_expected_until_.load());
  work();
  return {};
}

void Scheduler::Run(const Assignment& assignment, BulkPauser& pauser) {
  const Piece& front = assignment.pieces.front();
  const bool lone = assignment.pieces.size() == 1 && front.job->size() == 1;
  CpuPartner partner(*this, front.job->urgent);
  Outcome outcome;
  const Seconds paused =
      RunPausably([&] { outcome = Execute(assignment, lone ? &partner : nullptr, clock_); },
                  front.job->urgent, pauser);
  for (const Fault& fault : outcome.faults) on_fault_(fault);
  if (observer_ != nullptr) Report(assignment, outcome);

  Outbox outbox;
  MutexLock lock(mutex_);
  Processor& processor = dispatcher_.processors()[assignment.processor];
  dispatcher_.Finish(assignment);
  if (outcome.faults.empty() && !partner.was_used()) {
    processor.Observe(assignment.expected, After(outcome.start, paused), outcome.end);
  }
  Settle(assignment, outcome, outbox);
  const Backlog backlog = backlog_;
  Dispatch(outbox);
  lock.Unlock();
  if (after_turn_) after_turn_(backlog);
}

void Scheduler::Report(const Assignment& assignment, const Outcome& outcome) {
  const EngineInstance& instance = *assignment.instance;
  size_t rows = 0;
  for (size_t i = 0; i < assignment.pieces.size(); ++i) {
    const auto& [job, first, count] = assignment.pieces[i];
    rows += count;
    if (!outcome.signed_pieces[i]) continue;
    if (first == 0) observer_->OnStart(job->urgent, outcome.start - job->accepted);
    observer_->OnEngineSigned(instance.name(), instance.gpu(), job->key->name(), count);
  }
  observer_->OnEngineTurn(instance.name(), instance.gpu(), rows);
}

void Scheduler::Retire(std::shared_ptr<Job> job, absl::Status status, Outbox& outbox) {
  if (live_.erase({job->deadline, job->ticket}) == 0) return;
  dispatcher_.queue().Remove(*job);
  admission_.Leave(*job, clock_.Now());
  if (job->running_pieces == 0) admission_.Release(*job);
  job->unsigned_rows = 0;
  outbox.answers.emplace_back(std::move(job), std::move(status));
}

void Scheduler::Settle(const Assignment& assignment, const Outcome& outcome, Outbox& outbox) {
  for (size_t i = 0; i < assignment.pieces.size(); ++i) {
    const Piece& piece = assignment.pieces[i];
    Job& job = *piece.job;
    --job.running_pieces;
    if (job.unsigned_rows == 0) {  // Answered in the meantime.
      if (job.running_pieces == 0) admission_.Release(job);
    } else if (outcome.signed_pieces[i]) {
      admission_.CountSigned(piece.count, outcome.end);
      backlog_.CountSigned(piece.count);
      CountSigned(job, *assignment.instance, piece.count);
      if (job.unsigned_rows == 0) Retire(piece.job, absl::OkStatus(), outbox);
    } else {
      dispatcher_.queue().Push(piece);
    }
  }
}

void Scheduler::Dispatch(Outbox& outbox) {
  const Time now = clock_.Now();
  while (!live_.empty() && live_.begin()->first.first <= now) {
    Retire(live_.begin()->second,
           absl::DeadlineExceededError("the deadline passed before signing finished"), outbox);
  }
  while (std::optional<Assignment> next = dispatcher_.Next(now)) {
    if (next->instance == nullptr) {
      for (const Piece& piece : next->pieces) Retire(piece.job, NoEngineLeft(*piece.job), outbox);
    } else {
      for (const Piece& piece : next->pieces) {
        piece.job->started = true;
        ++piece.job->running_pieces;
      }
      Slot& slot = slots_[next->processor][next->slot];
      if (next->interrupts) slot.pauser.Hold();
      outbox.to_wake.push_back(next->interrupts ? &slot.interrupter : &slot.worker);
      outbox.to_wake.back()->assignment = std::move(next);
    }
  }
  if (after_turn_) NoteBacklog(now);
}

}  // namespace rnsign
