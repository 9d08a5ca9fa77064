#include "server/transport/peer.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <netdb.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include <array>

#include "core/bytes.h"
#include "core/openssl.h"

namespace rnsign::server {
namespace {

std::optional<Peer> LocalProcess(int descriptor) {
  ucred process{};
  socklen_t size = sizeof process;
  if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &process, &size) != 0) return std::nullopt;
  const std::string user = absl::StrCat("unix:uid=", process.uid);
  return Peer{.address = absl::StrCat(user, ",pid=", process.pid), .host = user};
}

// In gRPC's notation, which audit logs have.
std::optional<Peer> NetworkAddress(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> number{};
  std::array<char, NI_MAXSERV> port{};
  if (getnameinfo(address, size, number.data(), number.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0)
    return std::nullopt;
  const std::string_view text = number.data();
  const std::string_view ipv4 = absl::StripPrefix(text, "::ffff:");
  const std::string host = ipv4.find(':') == ipv4.npos ? absl::StrCat("ipv4:", ipv4)
                                                       : absl::StrCat("ipv6:%5B", text, "%5D");
  return Peer{.address = absl::StrCat(host, ":", port.data()), .host = host};
}

// The text keeps its length, so a name with a zero byte in it matches no grant of a shorter one.
void AddIdentity(Identity::Kind kind, const ASN1_STRING* name, std::vector<Identity>& identities) {
  uint8_t* text = nullptr;
  const int length = ASN1_STRING_to_UTF8(&text, name);
  if (length > 0)
    identities.push_back(Identity::Of(kind, AsText({text, static_cast<size_t>(length)})));
  OPENSSL_free(text);
}

std::vector<Identity> IdentitiesOf(const X509& certificate) {
  std::vector<Identity> identities;
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (const auto& [type, kind] :
       {std::pair(GEN_URI, Identity::Kind::kUri), std::pair(GEN_DNS, Identity::Kind::kDns)}) {
    for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
      const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), i);
      if (name->type == type) AddIdentity(kind, name->d.ia5, identities);
    }
  }
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  if (const int first = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); first >= 0) {
    AddIdentity(Identity::Kind::kCommonName,
                X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, first)), identities);
  }
  return identities;
}

}  // namespace

std::optional<Peer> PeerOfSocket(int descriptor, const SSL* tls) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  if (getpeername(descriptor, address, &size) != 0) return std::nullopt;
  std::optional<Peer> peer =
      address->sa_family == AF_UNIX ? LocalProcess(descriptor) : NetworkAddress(address, size);
  const X509* certificate = tls == nullptr ? nullptr : SSL_get0_peer_certificate(tls);
  if (peer && certificate != nullptr) peer->identities = IdentitiesOf(*certificate);
  return peer;
}

}  // namespace rnsign::server
