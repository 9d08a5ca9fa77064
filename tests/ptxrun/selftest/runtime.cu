// Calls whose outcome CUDA's documents give, and the failures that the settings ask for.
#include <thread>

#include "tests/ptxrun/selftest/words.h"

namespace ptxrun::selftest {
namespace {

__global__ void __launch_bounds__(kThreads) Fill(uint64_t* w) { w[threadIdx.x] = 1; }

void Refusals() {
  constexpr auto kShared = cudaFuncAttributeMaxDynamicSharedMemorySize;
  uint64_t* words = NewWords();
  Fill<<<1, kThreads, 49153>>>(words);
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
  CHECK(cudaFuncSetAttribute(Fill, kShared, 232448) == cudaSuccess);
  Fill<<<1, kThreads, 232448>>>(words);
  CHECK(cudaGetLastError() == cudaSuccess);
  Fill<<<0, kThreads>>>(words);
  CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration);
  Fill<<<1, kThreads + 1>>>(words);
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
  CHECK(cudaFuncSetAttribute(Fill, kShared, 232449) == cudaErrorInvalidValue);
  CHECK(cudaMemset(words, 0, kThreads * 8 + 1) == cudaErrorInvalidValue);
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, 0) == cudaSuccess && cudaSetDevice(1) == cudaSuccess);
  Fill<<<1, kThreads, 0, stream>>>(words);
  CHECK(cudaGetLastError() == cudaErrorInvalidResourceHandle);
}

void LastError() {
  CHECK(cudaSetDevice(2) == cudaErrorInvalidDevice && cudaSetDevice(1) == cudaSuccess);
  std::thread([] { CHECK(cudaPeekAtLastError() == cudaSuccess); }).join();
  CHECK(cudaPeekAtLastError() == cudaErrorInvalidDevice);
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
  CHECK(cudaGetLastError() == cudaSuccess);
}

// Its words show the host which work has run.
uint64_t* NewPinnedWords() {
  uint64_t* words = nullptr;
  CHECK(cudaMallocHost(&words, kWordsBytes) == cudaSuccess);
  words[0] = 0;
  return words;
}

cudaStream_t NewStream() {
  cudaStream_t stream = nullptr;
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
  return stream;
}

cudaEvent_t NewEvent() {
  cudaEvent_t event = nullptr;
  CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming) == cudaSuccess);
  return event;
}

// Gives the word that the work will set.
const uint64_t& QueueWork(cudaStream_t stream) {
  uint64_t* words = NewPinnedWords();
  Fill<<<1, kThreads, 0, stream>>>(words);
  return words[0];
}

void LateWork() {
  cudaStream_t stream = NewStream();
  const uint64_t& done = QueueWork(stream);
  CHECK(cudaStreamSynchronize(nullptr) == cudaSuccess && !done);
  CHECK(cudaStreamQuery(stream) == cudaErrorNotReady && cudaGetLastError() == cudaSuccess);
  CHECK(cudaStreamQuery(stream) == cudaSuccess && done);
}

void EventWaits() {
  cudaStream_t first = NewStream(), second = NewStream(), third = NewStream();
  cudaEvent_t event = NewEvent();
  CHECK(cudaStreamWaitEvent(first, event) == cudaSuccess);  // It was never recorded.
  const uint64_t& before_record = QueueWork(first);
  CHECK(cudaEventRecord(event, first) == cudaSuccess);
  const uint64_t& after_record = QueueWork(first);
  CHECK(cudaStreamWaitEvent(second, event) == cudaSuccess);
  const uint64_t& after_wait = QueueWork(second);
  CHECK(cudaEventRecord(event, second) == cudaSuccess);
  CHECK(cudaStreamWaitEvent(third, event) == cudaSuccess);
  CHECK(cudaEventRecord(event, first) == cudaSuccess && cudaEventDestroy(event) == cudaSuccess);
  CHECK(!before_record && !after_wait);
  CHECK(cudaStreamSynchronize(third) == cudaSuccess);
  CHECK(before_record && after_wait && !after_record);
}

void EventQueries() {
  cudaStream_t stream = NewStream();
  cudaEvent_t event = NewEvent();
  CHECK(cudaEventQuery(event) == cudaSuccess);
  const uint64_t& before = QueueWork(stream);
  CHECK(cudaEventRecord(event, stream) == cudaSuccess);
  const uint64_t& after = QueueWork(stream);
  CHECK(cudaEventQuery(event) == cudaErrorNotReady && !before);
  CHECK(cudaEventQuery(event) == cudaSuccess && before && !after);
  float milliseconds = 0;
  CHECK(cudaEventElapsedTime(&milliseconds, event, event) == cudaErrorInvalidResourceHandle);
  CHECK(cudaSetDevice(1) == cudaSuccess);
  CHECK(cudaEventRecord(event, nullptr) == cudaErrorInvalidResourceHandle);
}

void StickyFault() {
  cudaStream_t stream = NewStream();
  cudaEvent_t event = NewEvent();
  uint64_t* words = NewWords();
  size_t bytes = 0;
  const uint64_t& first = QueueWork(stream);
  const uint64_t& second = QueueWork(stream);
  CHECK(cudaStreamSynchronize(stream) == cudaErrorIllegalAddress && first && !second);
  for (const cudaError_t error :
       {cudaGetLastError(), cudaStreamQuery(nullptr), cudaStreamQuery(stream),
        cudaEventQuery(event), cudaEventRecord(event, stream), cudaStreamWaitEvent(stream, event),
        cudaFree(words), cudaMalloc(&words, 8), cudaMemGetInfo(&bytes, &bytes),
        cudaDeviceSynchronize()}) {
    CHECK(error == cudaErrorIllegalAddress);
  }
  CHECK(cudaSetDevice(1) == cudaSuccess && cudaStreamQuery(nullptr) == cudaSuccess);
}

void FailedAllocation() {
  void* memory = nullptr;
  CHECK(cudaMalloc(&memory, 8) == cudaSuccess);
  CHECK(cudaMallocHost(&memory, 8) == cudaErrorMemoryAllocation);
  CHECK(cudaMalloc(&memory, 8) == cudaSuccess);
}

void FailedFrees() {
  CHECK(cudaFree(NewWords()) == cudaSuccess);
  CHECK(cudaFree(NewWords()) == cudaErrorUnknown);
  CHECK(cudaFreeHost(NewPinnedWords()) == cudaErrorUnknown);
  CHECK(cudaSetDevice(1) == cudaSuccess && cudaFree(NewWords()) == cudaSuccess);
}

void Description() {
  cudaDeviceProp properties{};
  CHECK(cudaGetDeviceProperties(&properties, 2) == cudaErrorInvalidDevice);
  CHECK(cudaGetDeviceProperties(&properties, 1) == cudaSuccess);
  CHECK(properties.major == 9 && properties.multiProcessorCount == 3);
  size_t free_bytes = 0, total_bytes = 0;
  uint64_t* words = NewWords();
  CHECK(cudaMemGetInfo(&free_bytes, &total_bytes) == cudaSuccess);
  CHECK(total_bytes == properties.totalGlobalMem && total_bytes - free_bytes == kWordsBytes);
  CHECK(cudaFree(words) == cudaSuccess);
  CHECK(cudaMemGetInfo(&free_bytes, &total_bytes) == cudaSuccess && free_bytes == total_bytes);
}

}  // namespace

std::vector<Case> RuntimeCases() {
  return {
      {"refused calls", Refusals},
      {"last error", LastError},
      {"work runs late", LateWork},
      {"event waits", EventWaits},
      {"event queries", EventQueries},
      {"a fault is sticky", StickyFault, "", "PTXRUN_FAIL=launch:0:2"},
      {"an allocation fails", FailedAllocation, "", "PTXRUN_FAIL=allocate:0:2"},
      {"frees fail", FailedFrees, "", "PTXRUN_FAIL=free:0:2+"},
      {"properties and free memory", Description, "", "PTXRUN_PROCESSORS=3"},
  };
}

}  // namespace ptxrun::selftest
