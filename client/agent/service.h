// Answers the modules' requests from a signer, and logs what they cannot tell their users.
#pragma once

#include <boost/asio/thread_pool.hpp>
#include <sys/types.h>

#include "client/agent/batcher.h"
#include "client/agent/catalog.h"
#include "program/limited_log.h"

namespace rnsign::agent {

// The process that opened a connection, as the kernel tells it.
struct Peer {
  std::string Text() const { return absl::StrCat("process ", process, " of user ", user); }

  uid_t user = 0;
  pid_t process = 0;
};

// For the loop's thread.
class Service {
 public:
  using Respond = std::function<void(Reply)>;
  using Ticket = Batcher::Ticket;

  Service(EventLoop loop, Client& signer, Catalog catalog, Priority priority);
  // Waits for a listing that is being read.
  ~Service();

  // `respond` is called later, unless the ticket is dropped first.
  [[nodiscard]] Ticket Answer(const Request& request, const Peer& peer, Respond respond);

  void ForgetListing() { fresh_until_ = {}; }

  // At most one line of a kind a second. Needs: there are few kinds.
  void Warn(const std::string& kind, absl::FunctionRef<std::string()> message);

 private:
  struct Search;
  struct Signature;

  Ticket Start(const pkcs11::ListRequest& request, const Peer& peer, Respond respond);
  Ticket Start(const pkcs11::SignRequest& request, const Peer& peer, Respond respond);
  Ticket Start(const pkcs11::Refusal& refusal, const Peer& peer, Respond respond);
  Ticket RespondSoon(Respond respond, Reply reply);

  Reply ReplyToSearch(std::string_view known_listing) const;
  void ReadListing();
  void OnListing(absl::StatusOr<Listing> listing, Time::duration took);

  void Try(const std::shared_ptr<Signature>& signature);
  void OnFailedTry(const std::shared_ptr<Signature>& signature, const absl::Status& failure);
  // Logs it too.
  Reply Refuse(const Signature& signature, const absl::Status& failure);

  const EventLoop loop_;
  Client& signer_;
  const Catalog catalog_;
  const Priority priority_;
  Batcher batcher_;
  LimitedLog log_{std::chrono::seconds(1)};

  Listing listing_;
  Time fresh_until_;
  bool is_reading_listing_ = false;
  std::vector<std::weak_ptr<Search>> searches_;  // They wait for that.

  // For what may block: one thread reads listings, and one finds out why a server is lost.
  asio::thread_pool lister_{1};
  asio::thread_pool diagnoser_{1};
};

}  // namespace rnsign::agent
