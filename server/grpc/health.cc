#include "server/grpc/health.h"

#include "grpc/health/v1/health.pb.h"
#include "server/grpc/wire.h"

namespace rnsign::server {
namespace {

using HealthReply = grpc::health::v1::HealthCheckResponse;

constexpr size_t kMaxServiceNameBytes = 200;

}  // namespace

// `Check` answers once. `Watch` answers again at each change, until it is cancelled. All is under
// the service's lock; gRPC runs no reaction inside the calls that start a write or finish.
class HealthService::Call final : public Reactor {
 public:
  Call(HealthService& health, bool is_watch) : health_(health), is_watch_(is_watch) {
    StartRead(&bytes_);
  }

  void Report() ABSL_NO_THREAD_SAFETY_ANALYSIS {  // Clang cannot tell whose lock is held.
    const auto found = health_.serving_.find(service_);
    HealthReply reply;
    reply.set_status(found == health_.serving_.end() ? HealthReply::SERVICE_UNKNOWN
                     : found->second                 ? HealthReply::SERVING
                                                     : HealthReply::NOT_SERVING);
    if (is_writing_ || reply.status() == reported_) return;
    reported_ = reply.status();
    bytes_ = Serialize(reply);
    is_writing_ = true;
    if (is_watch_) {
      StartWrite(&bytes_);
    } else if (reported_ == HealthReply::SERVICE_UNKNOWN) {
      Finish({grpc::NOT_FOUND, "service name unknown"});
    } else {
      StartWriteAndFinish(&bytes_, {}, grpc::Status::OK);
    }
  }

 private:
  void OnReadDone(bool ok) override {
    const Request<grpc::health::v1::HealthCheckRequest> request(bytes_);
    if (!ok || !request.error.ok() || request.message.service().size() > kMaxServiceNameBytes) {
      Finish({grpc::INVALID_ARGUMENT, "the request is missing or malformed"});
      return;
    }
    const MutexLock lock(health_.mutex_);
    service_ = request.message.service();
    if (is_cancelled_) {
      Finish(grpc::Status::CANCELLED);
      return;
    }
    if (is_watch_) health_.watches_.insert(this);
    Report();
  }

  // A write fails only when the call has been cancelled.
  void OnWriteDone(bool /*ok*/) override {
    const MutexLock lock(health_.mutex_);
    is_writing_ = false;
    is_cancelled_ ? Finish(grpc::Status::CANCELLED) : Report();
  }

  void OnCancel() override {
    const MutexLock lock(health_.mutex_);
    is_cancelled_ = true;
    if (health_.watches_.erase(this) > 0 && !is_writing_) Finish(grpc::Status::CANCELLED);
  }

  void OnDone() override { delete this; }

  HealthService& health_;
  const bool is_watch_;
  grpc::ByteBuffer bytes_;  // The request, and then each reply.
  std::string service_;
  HealthReply::ServingStatus reported_ = HealthReply::UNKNOWN;
  bool is_writing_ = false;
  bool is_cancelled_ = false;
};

HealthService::HealthService() : RawService("grpc.health.v1.Health") {
  AddStream("Check", [this](Context& /*context*/) { return new Call(*this, /*is_watch=*/false); });
  AddStream("Watch", [this](Context& /*context*/) { return new Call(*this, /*is_watch=*/true); });
}

void HealthService::Set(const std::string& service, bool serving) {
  const MutexLock lock(mutex_);
  serving_[service] = serving;
  for (Call* watch : watches_) watch->Report();
}

}  // namespace rnsign::server
