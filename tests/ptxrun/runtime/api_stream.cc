// The runtime's functions for streams and events.
#include <chrono>
#include <optional>
#include <utility>

#include "tests/ptxrun/runtime/machine.h"

using ptxrun::CallOnGpu;
using ptxrun::Gpu;

namespace ptxrun {

// A place in a stream's work. Recording an event again makes a new one.
struct Record {
  cudaError_t Reach() const { return gpu->Finish(stream, number); }

  Gpu* gpu;
  cudaStream_t stream;
  uint64_t number = 0;
  bool polled = false;
  std::optional<std::chrono::steady_clock::time_point> reached;
};

}  // namespace ptxrun

struct CUevent_st {
  Gpu* gpu;
  bool timed;
  std::shared_ptr<ptxrun::Record> latest;
};

namespace {

// Runs `body()` as a call that needs the context in which the event was made.
template <class Body>
cudaError_t CallOnEvent(cudaEvent_t event, const Body& body) {
  return ptxrun::Call([&](ptxrun::Machine&) -> cudaError_t {
    if (!event) return cudaErrorInvalidResourceHandle;
    return event->gpu->fault() != cudaSuccess ? event->gpu->fault() : body();
  });
}

}  // namespace

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return CallOnGpu([&](Gpu&) {
    if (least) *least = 0;
    if (greatest) *greatest = -1;
    return cudaSuccess;
  });
}

// Priorities change nothing here but the trace.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return CallOnGpu([&](Gpu& gpu) {
    if (flags > cudaStreamNonBlocking) return cudaErrorInvalidValue;
    *stream = gpu.NewStream(/*blocking=*/flags != cudaStreamNonBlocking);
    gpu.Note("stream", {{"stream", Gpu::Id(*stream)}, {"urgent", uint64_t{priority < 0}}});
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const auto destroy = [&](Gpu& gpu) {
    gpu.DeleteStream(stream);
    return stream ? cudaSuccess : cudaErrorInvalidResourceHandle;
  };
  return CallOnGpu(destroy, stream);
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return CallOnGpu([&](Gpu& gpu) { return gpu.Query(stream); }, stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return CallOnGpu([&](Gpu& gpu) { return gpu.Finish(stream); }, stream);
}

// It waits for the record that is the latest now, whatever becomes of the event afterwards.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  const auto wait = [&](Gpu& gpu) {
    if (!event) return cudaErrorInvalidResourceHandle;
    if (flags != cudaEventWaitDefault) return cudaErrorInvalidValue;
    if (!event->latest) return cudaSuccess;
    gpu.Note("wait", {{"stream", Gpu::Id(stream)}, {"record", event->latest->number}});
    gpu.Enqueue(stream, [record = event->latest] { record->Reach(); });
    return cudaSuccess;
  };
  return CallOnGpu(wait, stream);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return CallOnGpu([&](Gpu& gpu) {
    if (flags > (cudaEventBlockingSync | cudaEventDisableTiming)) return cudaErrorInvalidValue;
    *event = new CUevent_st{.gpu = &gpu, .timed = (flags & cudaEventDisableTiming) == 0};
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return CallOnEvent(event, [&] {
    delete event;
    return cudaSuccess;
  });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto enqueue = [&](Gpu& gpu) {
    if (!event || event->gpu != &gpu) return cudaErrorInvalidResourceHandle;
    const auto record = std::make_shared<ptxrun::Record>(ptxrun::Record{&gpu, stream});
    record->number =
        gpu.Enqueue(stream, [record] { record->reached = std::chrono::steady_clock::now(); });
    gpu.Note("record", {{"stream", Gpu::Id(stream)}, {"record", record->number}});
    event->latest = record;
    return cudaSuccess;
  };
  return CallOnGpu(enqueue, stream);
}

// Like a stream, an event is "not ready" once.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  return CallOnEvent(event, [&] {
    if (!event->latest || event->latest->reached) return cudaSuccess;
    return std::exchange(event->latest->polled, true) ? event->latest->Reach() : cudaErrorNotReady;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return CallOnEvent(event, [&] { return event->latest ? event->latest->Reach() : cudaSuccess; });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return CallOnEvent(start, [&] {
    for (const CUevent_st* event : {start, end}) {
      if (!event || !event->timed || !event->latest) return cudaErrorInvalidResourceHandle;
      if (!event->latest->reached) return cudaErrorNotReady;
    }
    const auto elapsed = *end->latest->reached - *start->latest->reached;
    *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count();
    return cudaSuccess;
  });
}
