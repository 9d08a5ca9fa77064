// A libcuda.so.1 that never finishes starting. It makes the file cuda-started when it is first
// called.
#include <fcntl.h>
#include <unistd.h>

namespace {

[[noreturn]] void Stall() {
  close(creat("cuda-started", 0600));
  while (true) pause();
}

}  // namespace

// The CUDA runtime begins with one of these.
extern "C" {
int cuDriverGetVersion() { Stall(); }
int cuGetProcAddress() { Stall(); }
int cuGetProcAddress_v2() { Stall(); }
int cuInit() { Stall(); }
}
