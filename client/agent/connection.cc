#include "client/agent/connection.h"

#include <boost/asio/write.hpp>

namespace rnsign::agent {
namespace {

using boost::system::error_code;

constexpr size_t kLongestFrame = pkcs11::kNumberBytes + pkcs11::kMaxRequestBytes;

}  // namespace

void Connection::Advance() {
  if (!answer_ && !is_sending_) {
    std::string_view rest = input_;
    const absl::StatusOr<std::optional<Request>> request = TakeRequest(rest);
    if (!request.ok()) {
      service_.Warn("rubbish", [&] {
        return absl::StrCat("closed a connection of ", peer_.Text(),
                            " for a bad request: ", request.status().message());
      });
      return on_end_(*this);
    }
    if (*request) {
      last_request_ = Clock().Now();
      answer_ = service_.Answer(**request, peer_,
                                IfAlive(shared_from_this(), [](const auto& self, Reply reply) {
                                  self->Send(std::move(reply));
                                }));
      input_.erase(0, input_.size() - rest.size());
    }
  }
  // It reads while it answers too, so as to see the peer hang up.
  if (!is_reading_ && input_.size() < kLongestFrame) Read();
}

void Connection::Read() {
  is_reading_ = true;
  // The handler owns the buffer, which must outlive a read that is cancelled.
  auto chunk = std::make_unique<std::array<char, kLongestFrame>>();
  const auto buffer = asio::buffer(*chunk);
  socket_.async_read_some(
      buffer, IfAlive(shared_from_this(),
                      [chunk = std::move(chunk)](const auto& self, error_code error, size_t size) {
                        if (error) return self->OnHangUp();
                        self->is_reading_ = false;
                        self->input_.append(chunk->data(), size);
                        self->Advance();
                      }));
}

void Connection::Send(Reply reply) {
  answer_ = nullptr;
  is_sending_ = true;
  const auto buffer = asio::buffer(*reply);
  asio::async_write(socket_, buffer,
                    [reply = std::move(reply), weak = weak_from_this()](error_code error, size_t) {
                      const auto self = weak.lock();
                      if (!self) return;
                      if (error) return self->on_end_(*self);
                      self->is_sending_ = false;
                      self->Advance();
                    });
}

void Connection::OnHangUp() {
  if (answer_) {
    service_.Warn("hang-up", [&] {
      const auto waited =
          std::chrono::round<std::chrono::milliseconds>(Clock().Now() - last_request_);
      return absl::StrCat(peer_.Text(), " stopped waiting after ", waited.count(), " ms");
    });
  }
  on_end_(*this);
}

}  // namespace rnsign::agent
