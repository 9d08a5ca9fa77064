#include "proto/tls_watcher.h"

#include <absl/time/time.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>

#include "core/file.h"
#include "core/keys/armor.h"
#include "core/log.h"
#include "core/text.h"

namespace rnsign {
namespace {

// The objects of one type in a file, which may hold others too. Gives: at least one.
template <class Object, class Decode>
absl::StatusOr<std::vector<Object>> ReadObjects(const std::string& path, Decode decode,
                                                std::string_view what) {
  RNSIGN_ASSIGN(const SecretBytes file, ReadSmallFile(path));
  const auto found = Unarmor(file);
  RNSIGN_TRY(Annotate(found.status(), Quote(path)));
  std::vector<Object> objects;
  for (const ArmoredObject& each : *found) {
    RNSIGN_TRY(Annotate(each.der.status(), Quote(path)));
    const uint8_t* der = each.der->data();
    if (Object object{decode(nullptr, &der, std::ssize(*each.der))})
      objects.push_back(std::move(object));
  }
  ERR_clear_error();
  if (objects.empty()) return Invalid(Quote(path), " holds no ", what);
  return objects;
}

absl::StatusOr<std::vector<TlsCertificate>> ReadCertificates(const std::string& path) {
  if (path.empty()) return std::vector<TlsCertificate>();
  return ReadObjects<TlsCertificate>(path, d2i_X509, "certificate");
}

absl::StatusOr<EvpKey> ReadKeyOf(const X509& certificate, const TlsFiles& files) {
  RNSIGN_ASSIGN(auto keys,
                ReadObjects<EvpKey>(files.key, d2i_AutoPrivateKey, "unencrypted private key"));
  const bool matches = X509_check_private_key(&certificate, keys.front().get()) == 1;
  ERR_clear_error();
  if (matches) return std::move(keys.front());
  return Invalid(Quote(files.key), " is not the key of the first certificate in ",
                 Quote(files.certificate));
}

int64_t UnixTime(const ASN1_TIME* time) {
  tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return timegm(&parts);
}

// Gives how it is out of date, or nothing if it is valid now.
std::string DateFault(const TlsCertificate& certificate) {
  const auto text = [](int64_t time) {
    return absl::FormatTime("%Y-%m-%d %H:%M:%S UTC", absl::FromTimeT(time), absl::UTCTimeZone());
  };
  const int64_t first = UnixTime(X509_get0_notBefore(certificate.get()));
  const int64_t last = UnixTime(X509_get0_notAfter(certificate.get()));
  const int64_t now = std::time(nullptr);
  if (now < first) return "is not yet valid: it begins at " + text(first);
  return now > last ? "has expired, at " + text(last) : "";
}

// Peers need every certificate of a chain, but only one of the CAs.
absl::Status CheckChainDates(const TlsContents& contents, const TlsFiles& files) {
  for (const TlsCertificate& each : contents.chain) {
    if (const std::string fault = DateFault(each); !fault.empty())
      return Invalid(each == contents.chain.front() ? "the certificate " : "an issuer in ",
                     Quote(files.certificate), " ", fault);
  }
  return absl::OkStatus();
}

absl::Status CheckAuthorityDates(const TlsContents& contents, const TlsFiles& files) {
  const auto is_valid = [](const TlsCertificate& each) { return DateFault(each).empty(); };
  if (contents.authorities.empty() || std::ranges::any_of(contents.authorities, is_valid))
    return absl::OkStatus();
  return Invalid("no CA in ", Quote(files.authority), " is valid: the first ",
                 DateFault(contents.authorities.front()));
}

// A pipe has nothing more to give, and opening it may wait for ever.
absl::Status CheckRereadable(const TlsFiles& files) {
  for (const std::string& path : {files.certificate, files.key, files.authority}) {
    if (std::error_code ignored; std::filesystem::is_other(path, ignored))
      return Invalid(Quote(path), " is not a regular file");
  }
  return absl::OkStatus();
}

}  // namespace

std::string ToPem(const std::vector<TlsCertificate>& certificates) {
  return WrittenBy<std::string>([&](BIO* out) {
    for (const TlsCertificate& each : certificates) PEM_write_bio_X509(out, each.get());
  });
}

absl::Status TlsWatcher::ReadFirst() {
  if (files_.certificate.empty() != files_.key.empty())
    return Invalid("TLS needs a certificate and its key together");
  const MutexLock lock(mutex_);
  return Read().status();
}

absl::StatusOr<bool> TlsWatcher::Read() {
  if (in_use_) RNSIGN_TRY(CheckRereadable(files_));
  TlsContents fresh;
  RNSIGN_ASSIGN(fresh.chain, ReadCertificates(files_.certificate));
  RNSIGN_ASSIGN(fresh.authorities, ReadCertificates(files_.authority));
  if (in_use_ && ToPem(fresh.chain) == ToPem(in_use_->chain) &&
      ToPem(fresh.authorities) == ToPem(in_use_->authorities))
    return false;
  if (!fresh.chain.empty()) {
    RNSIGN_ASSIGN(fresh.key, ReadKeyOf(*fresh.chain.front(), files_));
  }
  for (const auto check : {CheckChainDates, CheckAuthorityDates}) {
    if (in_use_ && check(*in_use_, files_).ok()) RNSIGN_TRY(check(fresh, files_));
  }
  RNSIGN_TRY(Install(fresh));
  if (!fresh.chain.empty()) expiry_ = UnixTime(X509_get0_notAfter(fresh.chain.front().get()));
  in_use_ = std::move(fresh);
  return true;
}

void TlsWatcher::WarnOfDates() {
  if (!in_use_) return;
  absl::Status fault = CheckChainDates(*in_use_, files_);
  fault.Update(CheckAuthorityDates(*in_use_, files_));
  if (!fault.ok() && fault != date_fault_) Log(Severity::kWarning, fault.message());
  date_fault_ = std::move(fault);
}

void TlsWatcher::Refresh() {
  const MutexLock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return;
  next_look_ = now + std::chrono::seconds(1);
  const absl::StatusOr<bool> changed = Read();
  if (changed.value_or(false)) Log(Severity::kInfo, "reloaded the TLS certificates");
  if (!changed.ok() && changed.status() != last_error_)
    Log(Severity::kWarning, "keeping the old TLS certificates: ", changed.status().message());
  last_error_ = changed.status();
  WarnOfDates();
}

}  // namespace rnsign
