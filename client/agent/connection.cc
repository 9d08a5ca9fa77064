#include "client/agent/connection.h"

#include <boost/asio/write.hpp>

namespace rnsign::agent {
namespace {

using boost::system::error_code;

constexpr size_t kLongestFrame = pkcs11::kNumberBytes + pkcs11::kMaxRequestBytes;

}  // namespace

void Connection::Read() {
  // The handler owns the buffer, which must outlive a read that is cancelled.
  auto chunk = std::make_unique<std::array<char, kLongestFrame>>();
  const auto buffer = asio::buffer(*chunk);
  auto on_read = [chunk = std::move(chunk)](const auto& self, error_code error, size_t size) {
    if (error) return self->OnHangUp();
    self->input_.append(chunk->data(), size);
    self->Read();
    self->Advance();
  };
  socket_.async_read_some(buffer, IfAlive(shared_from_this(), std::move(on_read)));
}

void Connection::Advance() {
  if (answer_ || is_sending_) {
    if (input_.size() > kLongestFrame) Dismiss("it did not wait for the reply to the one before");
    return;
  }
  std::string_view rest = input_;
  const absl::StatusOr<std::optional<Request>> request = TakeRequest(rest);
  if (!request.ok()) return Dismiss(request.status().message());
  if (!*request) return;
  last_change_ = Clock().Now();
  const auto send = [](const auto& self, Reply reply) { self->Send(std::move(reply)); };
  answer_ = service_.Answer(**request, peer_, IfAlive(shared_from_this(), send));
  input_.erase(0, input_.size() - rest.size());
}

void Connection::Dismiss(std::string_view fault) {
  service_.Warn("rubbish", [&] {
    return absl::StrCat("closed a connection of ", peer_.Text(), " for a bad request: ", fault);
  });
  on_end_(*this);
}

void Connection::Send(Reply reply) {
  answer_ = nullptr;
  is_sending_ = true;
  last_change_ = Clock().Now();
  const auto buffer = asio::buffer(*reply);
  auto on_sent = [reply = std::move(reply)](const auto& self, error_code error, size_t /*size*/) {
    if (error) return self->OnHangUp();
    self->is_sending_ = false;
    self->Advance();
  };
  asio::async_write(socket_, buffer, IfAlive(shared_from_this(), std::move(on_sent)));
}

void Connection::OnHangUp() {
  if (answer_) {
    service_.Warn("hang-up", [&] {
      const auto waited =
          std::chrono::round<std::chrono::milliseconds>(Clock().Now() - last_change_);
      return absl::StrCat(peer_.Text(), " stopped waiting after ", waited.count(), " ms");
    });
  }
  on_end_(*this);
}

}  // namespace rnsign::agent
