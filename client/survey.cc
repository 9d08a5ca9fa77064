#include "client/survey.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <future>
#include <map>

#include "client/trial_handshake.h"
#include "core/text.h"

namespace rnsign {
namespace {

constexpr std::chrono::seconds kSurveyTime(2);
constexpr size_t kMaxSurveyed = 32;

// The causes that lie with the server, in an error of gRPC's or of OpenSSL's. Empty for any other.
std::string ServerFault(std::string_view error, const std::string& server_name) {
  const auto says = [error](auto... words) {
    return (absl::StrContainsIgnoreCase(error, words) || ...);
  };
  if (says("hostname verification", "hostname mismatch", "IP address mismatch")) {
    return absl::StrCat("the server's certificate has the wrong name: it is not for ",
                        Quote(server_name),
                        "; connect by a name that it has, or give that as the TLS server name");
  }
  if (says("wrong version number")) return "the server does not use TLS; connect without it";
  if (!says("certificate verify failed")) return "";
  if (says("has expired")) return "the server's certificate, or its CA's, has expired; renew it";
  if (says("not yet valid")) return "the server's certificate is not yet valid; check the clocks";
  if (says("issuer certificate", "self-signed", "self signed", "signature failure"))
    return "the server's certificate is from an unknown CA; give the client that CA's certificate";
  return absl::StrCat("the server's certificate is not valid: ",
                      error.substr(error.rfind(": ") + 2));
}

// The same for the causes that lie with this end.
std::string ClientFault(const Trial& trial, const TlsFiles& files) {
  const auto says = [&](const char* words) { return absl::StrContains(trial.error, words); };
  if (!trial.wants_certificate || !(says("alert") || trial.is_dropped)) return "";
  if (files.certificate.empty())
    return "the server needs a client certificate, and there is none; give one, with its key";
  const std::string own = absl::StrCat("the client certificate ", Quote(files.certificate));
  if (trial.own_period == Period::kNotYetValid) return own + " is not yet valid; check the clocks";
  if (trial.own_period == Period::kExpired) return own + " has expired; renew it";
  if (says("expired")) return own + ", or its CA's, has expired by the server's clock; renew it";
  if (says("unknown ca") || says("decrypt error"))
    return own + " is from an unknown CA; use one from a CA that the server trusts";
  if (says("certificate")) return absl::StrCat("the server refuses ", own, ": ", trial.error);
  return "";
}

std::string Fault(const Trial& trial, const std::optional<TlsFiles>& tls,
                  const std::string& server_name) {
  if (!tls) {
    const bool uses_tls = trial.is_shaken || trial.wants_certificate;
    return uses_tls ? "the server needs TLS; connect with it" : "";
  }
  const std::string fault = ServerFault(trial.error, server_name);
  return fault.empty() ? ClientFault(trial, *tls) : fault;
}

}  // namespace

Survey SurveyServers(const Target& target, const std::optional<TlsFiles>& tls,
                     std::string_view grpc_error) {
  std::vector<Endpoint> endpoints = target.Endpoints();
  const bool are_all = !endpoints.empty() && endpoints.size() <= kMaxSurveyed;
  const std::optional<Endpoint> reported =
      target.is_lone() ? endpoints.front() : EndpointIn(grpc_error);
  if (endpoints.empty() && reported) endpoints = {*reported};
  endpoints.resize(std::min(endpoints.size(), kMaxSurveyed));

  const std::string name = target.CertificateName();
  const auto deadline = std::chrono::steady_clock::now() + kSurveyTime;
  std::vector<std::future<Trial>> trials;
  trials.reserve(endpoints.size());
  for (const Endpoint& endpoint : endpoints) {
    trials.push_back(std::async(TryHandshake, endpoint, tls.value_or(TlsFiles()), name, deadline));
  }

  Survey survey;
  std::string guess;
  std::map<int, bool> all_fail;  // By family: a name's IPv4 and IPv6 are the same servers.
  for (size_t i = 0; i < endpoints.size(); ++i) {
    const Trial trial = trials[i].get();
    std::string fault = endpoints[i] == reported ? ServerFault(grpc_error, name) : "";
    if (fault.empty()) fault = Fault(trial, tls, name);
    survey.is_any_listening |= trial.is_listening;
    all_fail.try_emplace(endpoints[i].family, true).first->second &= !fault.empty();
    if (survey.cause.empty() && !fault.empty())
      survey.cause =
          absl::StrCat("the TLS handshake with ", endpoints[i].Text(), " failed: ", fault);
    if (trial.wants_certificate && trial.is_dropped) {
      guess = absl::StrCat(endpoints[i].Text(), " hung up after the TLS handshake; it is ",
                           "overloaded, or the client certificate is from an unknown CA");
    }
  }
  if (survey.cause.empty()) survey.cause = guess;
  survey.every_handshake_fails =
      are_all && std::ranges::any_of(all_fail, [](const auto& family) { return family.second; });
  return survey;
}

}  // namespace rnsign
