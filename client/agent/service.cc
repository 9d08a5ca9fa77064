#include "client/agent/service.h"

#include "client/retry.h"
#include "core/text.h"

namespace rnsign::agent {
namespace {

// Java searches once for each key, so a listing that was costly to read is used again for a while.
// One that was slow only because the server was away is not.
Time::duration LifeOf(const Listing& listing, Time::duration took) {
  using namespace std::chrono_literals;
  return std::min<Time::duration>({10 * took, 5ms * listing.versions, 5s});
}

}  // namespace

struct Service::Search {
  std::string known_listing;
  Respond respond;
};

struct Service::Signature {
  Reply ReplyFor(ByteView bytes) const {
    const pkcs11::KeyReference key{options.key, options.key_version, options.key_fingerprint};
    std::string answer;
    Write(answer, pkcs11::SignAnswer{{key, static_cast<uint32_t>(options.algorithm), digest},
                                     AsText(bytes)});
    return ReplyWith(answer);
  }

  Peer peer;
  SignOptions options;
  std::string digest;
  Respond respond;
  Timer pause;
  Ticket attempt;
  std::shared_ptr<Retry> retry;  // From the first failure.
};

Service::Service(EventLoop loop, Client& signer, Catalog catalog, Priority priority)
    : loop_(std::move(loop)),
      signer_(signer),
      catalog_(std::move(catalog)),
      priority_(priority),
      batcher_(loop_, signer, [this](const SignOptions& options, const absl::Status& refusal) {
        Warn("delay", [&] {
          return absl::StrCat("calls for key ", Quote(options.key),
                              " must wait: ", refusal.message());
        });
      }) {}

Service::~Service() = default;

Service::Ticket Service::Answer(const Request& request, const Peer& peer, Respond respond) {
  return std::visit([&](const auto& message) { return Start(message, peer, std::move(respond)); },
                    request);
}

void Service::Warn(const std::string& kind, absl::FunctionRef<std::string()> message) {
  log_.Warn(kind, Clock().Now(), message);
}

Service::Ticket Service::RespondSoon(Respond respond, Reply reply) {
  auto ticket = std::make_shared<Respond>(std::move(respond));
  asio::post(*loop_,
             IfAlive(ticket, [reply = std::move(reply)](const auto& call) { (*call)(reply); }));
  return ticket;
}

Service::Ticket Service::Start(const pkcs11::Refusal& refusal, const Peer& peer, Respond respond) {
  Warn(absl::StrCat("refusal ", static_cast<int>(refusal.reason)), [&] {
    return absl::StrCat("refused ", peer.Text(), " the key ", Quote(refusal.key_name), ": ",
                        Explain(refusal));
  });
  return RespondSoon(std::move(respond), ReplyWith(""));
}

Service::Ticket Service::Start(const pkcs11::ListRequest& request, const Peer& /*peer*/,
                               Respond respond) {
  if (Clock().Now() < fresh_until_)
    return RespondSoon(std::move(respond), ReplyToSearch(request.known_listing));
  auto search = std::make_shared<Search>(std::string(request.known_listing), std::move(respond));
  if (searches_.size() == searches_.capacity())
    std::erase_if(searches_, std::mem_fn(&std::weak_ptr<Search>::expired));
  searches_.push_back(search);
  if (!std::exchange(is_reading_listing_, true)) ReadListing();
  return search;
}

Reply Service::ReplyToSearch(std::string_view known_listing) const {
  return known_listing == listing_.id ? ReplyWith("") : listing_.reply;
}

void Service::ReadListing() {
  asio::post(lister_, [this] {
    const Time start = Clock().Now();
    absl::StatusOr<Listing> listing = catalog_.Read(signer_);
    asio::post(*loop_, [this, listing = std::move(listing), took = Clock().Now() - start] {
      OnListing(listing, took);
    });
  });
}

void Service::OnListing(absl::StatusOr<Listing> listing, Time::duration took) {
  is_reading_listing_ = false;
  if (listing.ok()) {
    if (listing->id != listing_.id) listing_ = *listing;
    if (!listing->flaw.ok())
      Warn("flaw", [&] { return absl::StrCat("left out ", listing->flaw.message()); });
    fresh_until_ = Clock().Now() + LifeOf(*listing, took);
  } else {
    Warn("listing",
         [&] { return absl::StrCat("cannot list the keys: ", listing.status().message()); });
  }
  for (const std::weak_ptr<Search>& weak : std::exchange(searches_, {})) {
    if (const std::shared_ptr<Search> search = weak.lock())
      search->respond(listing.ok() ? ReplyToSearch(search->known_listing)
                                   : ReplyTo(listing.status()));
  }
}

Service::Ticket Service::Start(const pkcs11::SignRequest& request, const Peer& peer,
                               Respond respond) {
  SignOptions options{.key = std::string(request.key.name),
                      .key_version = request.key.version,
                      .algorithm = static_cast<Algorithm>(request.algorithm),
                      .priority = priority_,
                      .key_fingerprint = std::string(request.key.fingerprint)};
  auto signature = std::make_shared<Signature>(
      peer, std::move(options), std::string(request.digest), std::move(respond), Timer(*loop_));
  if (const absl::Status status = catalog_.Allows(request.key); !status.ok())
    return RespondSoon(signature->respond, Refuse(*signature, status));
  Try(signature);
  return signature;
}

void Service::Try(const std::shared_ptr<Signature>& signature) {
  signature->attempt = batcher_.Sign(
      signature->options, signature->digest,
      IfAlive(signature, [this](const auto& tried, const absl::StatusOr<ByteView>& result) {
        if (!result.ok()) return OnFailedTry(tried, result.status());
        tried->respond(tried->ReplyFor(*result));
      }));
}

void Service::OnFailedTry(const std::shared_ptr<Signature>& signature,
                          const absl::Status& failure) {
  if (!IsServerLost(failure)) return signature->respond(Refuse(*signature, failure));
  if (!signature->retry) signature->retry = std::make_shared<Retry>(signer_, CallKind::kSignature);
  auto go_on = IfAlive(signature, [this](const auto& failed, const auto& pause) {
    if (!pause.ok()) return failed->respond(Refuse(*failed, pause.status()));
    failed->pause.expires_after(*pause);
    failed->pause.async_wait(
        IfAlive(failed, [this](const auto& rested, boost::system::error_code) { Try(rested); }));
  });
  asio::post(diagnoser_, [loop = loop_, retry = signature->retry, failure, go_on] {
    asio::post(*loop, std::bind_front(go_on, retry->PauseAfter(failure, Clock().Now())));
  });
}

Reply Service::Refuse(const Signature& signature, const absl::Status& failure) {
  Warn(absl::StrCat("failure ", failure.raw_code()), [&] {
    return absl::StrCat("refused ", signature.peer.Text(), " a signature of key ",
                        Quote(signature.options.key), " version ", signature.options.key_version,
                        ": ", failure.message());
  });
  return ReplyTo(failure);
}

}  // namespace rnsign::agent
