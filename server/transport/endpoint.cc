#include "server/transport/endpoint.h"

#include <boost/asio/post.hpp>
#include <grpc/event_engine/slice_buffer.h>
#include <sys/un.h>

#include "server/transport/call_counter.h"
#include "server/transport/charged_slice.h"

namespace rnsign::server {
namespace {

using grpc_event_engine::experimental::SliceBuffer;
using Address = grpc_event_engine::experimental::EventEngine::ResolvedAddress;
using Done = absl::AnyInvocable<void(absl::Status)>;

// A connection hands gRPC this much, and then the others have their turns.
constexpr size_t kTurnBytes = size_t{256} << 10;
constexpr size_t kTurnCalls = 64;
// After a read of this size, flow control may be keeping more at the client.
constexpr size_t kBulkyReadBytes = kTurnBytes / 4;
// gRPC keeps a record of each frame of a request, however short.
constexpr size_t kBytesPerFrame = 64;
constexpr size_t kMaxPiecesOfWrite = 256;
// While a connection rests, a short write waits this long. gRPC meanwhile gathers the refusals that
// follow it into one write.
constexpr size_t kShortWriteBytes = 256;
constexpr auto kGatherTime = std::chrono::milliseconds(3);

absl::Status Closed() { return absl::UnavailableError("the connection is closed"); }

// gRPC has at most one read and one write open, and is never called under the lock.
class Traffic : public std::enable_shared_from_this<Traffic> {
 public:
  Traffic(std::unique_ptr<Socket> socket, ReadTurns& turns)
      : connection_(socket->connection()),
        turns_(turns),
        socket_(std::move(socket)),
        waiter_(turns.loop(), socket_->descriptor()),
        read_timer_(turns.loop().context()),
        write_timer_(turns.loop().context()) {}

  // It always waits for its turn, or a fast sender would keep the thread to itself.
  void Read(SliceBuffer& buffer, Done done) {
    const MutexLock lock(mutex_);
    AwaitInput(Next::kReadable, buffer, std::move(done));
  }

  // True if all has been written, and then `done` is not called.
  bool Write(SliceBuffer& data, Done done) {
    const MutexLock lock(mutex_);
    for (size_t i = 0; i < data.Count(); ++i) calls_.NoteSent({data[i].begin(), data[i].size()});
    is_writing_ = true;
    if (data.Length() > kShortWriteBytes || !IsResting()) return WriteOrAwait(data, done);
    write_timer_.expires_after(kGatherTime);
    write_timer_.async_wait([self = shared_from_this(), &data,
                             done = std::move(done)](boost::system::error_code /*error*/) mutable {
      self->WriteMore(data, std::move(done));
    });
    return false;
  }

  void Close() { connection_->Close(); }

 private:
  void AwaitInput(Next event, SliceBuffer& buffer, Done done) RNSIGN_REQUIRES(mutex_) {
    auto queue = [self = shared_from_this(), &buffer,
                  done = std::move(done)](bool ok = true) mutable {
      if (!ok) self->Close();
      self->turns_.Await(self->connection_->origin_number(), *self->connection_,
                         [self, &buffer, done = std::move(done)]() mutable {
                           self->TakeTurn(buffer, std::move(done));
                         });
    };
    kept_.size() > 0 ? asio::post(turns_.loop().context(), std::move(queue))
                     : waiter_.Await(event, std::move(queue));
  }

  void TakeTurn(SliceBuffer& buffer, Done done) {
    static thread_local std::vector<uint8_t> turn(kTurnBytes);
    MutexLock lock(mutex_);
    // Input that has gathered already is read first, or refusals would fall ever further behind.
    if (has_caught_up_ && kept_.size() == 0 && IsResting()) {
      Rest(buffer, std::move(done));
      return;
    }
    if (kept_.size() > 0 && !connection_->is_closed()) {
      const size_t passed = Pass({kept_.begin(), kept_.size()}, buffer);
      kept_ = passed < kept_.size() ? kept_.sub(passed, kept_.size()) : grpc::Slice();
    } else if (const auto [count, next] = socket_->Read(turn); count > 0) {
      has_caught_up_ = next == Next::kReadable && count < kBulkyReadBytes;
      const ByteView bytes = ByteView(turn).first(count);
      if (const ByteView rest = bytes.subspan(Pass(bytes, buffer)); !rest.empty())
        kept_ = {ChargeReceived(connection_, rest, 0), grpc::Slice::STEAL_REF};
    } else if (next == Next::kClosed) {
      Close();
    } else {
      AwaitInput(next, buffer, std::move(done));
      return;
    }
    lock.Unlock();
    done(connection_->is_closed() ? Closed() : absl::OkStatus());
  }

  bool IsResting() const {
    return !connection_->is_closed() && Clock().Now() < connection_->read_rests().end();
  }

  void Rest(SliceBuffer& buffer, Done done) RNSIGN_REQUIRES(mutex_) {
    socket_->SetWakingBytes(kBulkyReadBytes);
    read_timer_.expires_at(connection_->read_rests().end());
    read_timer_.async_wait([self = shared_from_this(), &buffer,
                            done = std::move(done)](boost::system::error_code /*error*/) mutable {
      self->EndRest(buffer, std::move(done));
    });
  }

  void EndRest(SliceBuffer& buffer, Done done) {
    const MutexLock lock(mutex_);
    socket_->SetWakingBytes(1);
    has_caught_up_ = false;
    AwaitInput(Next::kReadable, buffer, std::move(done));
  }

  // Gives how many of the bytes fit in one turn. They go in pieces, or a frame of a call that has
  // to wait would keep those of other calls in memory.
  size_t Pass(ByteView bytes, SliceBuffer& buffer) RNSIGN_REQUIRES(mutex_) {
    buffer.Clear();
    size_t passed = 0;
    for (size_t calls = 0; passed < bytes.size() && calls < kTurnCalls;) {
      const CallCounter::Noted piece =
          calls_.NoteReceived(bytes.subspan(passed), kTurnCalls - calls);
      grpc_slice_buffer_add(buffer.c_slice_buffer(),
                            ChargeReceived(connection_, bytes.subspan(passed, piece.bytes),
                                           piece.frames * kBytesPerFrame));
      passed += piece.bytes;
      calls += piece.calls;
    }
    ChargeCalls();
    return passed;
  }

  // What cannot be delivered is dropped. It is the end of the input that ends a connection, so one
  // that the server has hung up lasts until the peer has read all and hung up too.
  bool WriteOrAwait(SliceBuffer& data, Done& done) RNSIGN_REQUIRES(mutex_) {
    while (data.Length() > 0 && can_write_) {
      std::array<iovec, kMaxPiecesOfWrite> pieces;
      const size_t piece_count = std::min(pieces.size(), data.Count());
      for (size_t i = 0; i < piece_count; ++i)
        pieces[i] = {const_cast<uint8_t*>(data[i].begin()), data[i].size()};
      const auto [count, next] = socket_->Write(std::span(pieces).first(piece_count));
      SliceBuffer written;
      data.MoveFirstNBytesIntoSliceBuffer(count, written);
      can_write_ = next != Next::kClosed;
      if (!can_write_ || next == Next::kNothing) continue;
      waiter_.Await(next,
                    [self = shared_from_this(), &data, done = std::move(done)](bool ok) mutable {
                      ok ? self->WriteMore(data, std::move(done)) : done(Closed());
                    });
      return false;
    }
    data.Clear();
    is_writing_ = false;
    ChargeCalls();
    return true;
  }

  void WriteMore(SliceBuffer& data, Done done) {
    MutexLock lock(mutex_);
    if (!WriteOrAwait(data, done)) return;
    lock.Unlock();
    done(absl::OkStatus());
  }

  void ChargeCalls() RNSIGN_REQUIRES(mutex_) {
    if (!is_writing_) calls_.ForgetEnded();  // A write keeps the calls that it is part of.
    const auto settle = [&](Resource resource, size_t& charged, size_t due) {
      if (due > charged) connection_->Charge(resource, due - charged);
      if (due < charged) connection_->Refund(resource, charged - due);
      charged = due;
    };
    settle(kCalls, charged_calls_, calls_.calls());
    settle(kCallBytes, charged_bytes_, calls_.bytes());
  }

  const std::shared_ptr<Connection> connection_;
  ReadTurns& turns_;
  Mutex mutex_;
  const std::unique_ptr<Socket> socket_ RNSIGN_GUARDED_BY(mutex_);
  SocketWaiter waiter_ RNSIGN_GUARDED_BY(mutex_);
  Timer read_timer_ RNSIGN_GUARDED_BY(mutex_);
  Timer write_timer_ RNSIGN_GUARDED_BY(mutex_);
  grpc::Slice kept_ RNSIGN_GUARDED_BY(mutex_);  // Read, and waiting for the next turn.
  CallCounter calls_ RNSIGN_GUARDED_BY(mutex_);
  size_t charged_calls_ RNSIGN_GUARDED_BY(mutex_) = 0;
  size_t charged_bytes_ RNSIGN_GUARDED_BY(mutex_) = 0;
  bool has_caught_up_ RNSIGN_GUARDED_BY(mutex_) = false;
  bool is_writing_ RNSIGN_GUARDED_BY(mutex_) = false;
  bool can_write_ RNSIGN_GUARDED_BY(mutex_) = true;
};

Address AddressOf(const Connection& connection) {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::to_string(connection.id()).copy(address.sun_path, sizeof address.sun_path - 1);
  return {reinterpret_cast<const sockaddr*>(&address), sizeof address};
}

class SocketEndpoint final : public Endpoint {
 public:
  SocketEndpoint(std::unique_ptr<Socket> socket, ReadTurns& turns)
      : address_(AddressOf(*socket->connection())),
        traffic_(std::make_shared<Traffic>(std::move(socket), turns)) {}
  ~SocketEndpoint() override { traffic_->Close(); }

  bool Read(Done done, SliceBuffer* buffer, ReadArgs /*hints*/) override {
    traffic_->Read(*buffer, std::move(done));
    return false;
  }
  bool Write(Done done, SliceBuffer* data, WriteArgs /*hints*/) override {
    return traffic_->Write(*data, std::move(done));
  }
  const Address& GetPeerAddress() const override { return address_; }
  const Address& GetLocalAddress() const override { return address_; }
  std::shared_ptr<TelemetryInfo> GetTelemetryInfo() const override { return nullptr; }

 private:
  const Address address_;
  const std::shared_ptr<Traffic> traffic_;
};

}  // namespace

std::unique_ptr<Endpoint> MakeEndpoint(std::unique_ptr<Socket> socket, ReadTurns& turns) {
  return std::make_unique<SocketEndpoint>(std::move(socket), turns);
}

}  // namespace rnsign::server
