#include <absl/strings/str_format.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/resource.h>

#include <fstream>

#include "bench/benchmarks.h"
#include "bench/gpu_use.h"
#include "bench/temporary_folder.h"
#include "client/pipeline.h"
#include "core/keys/armor.h"
#include "core/keys/key_file.h"
#include "pki/issue/job.h"
#include "pki/x509/oids.h"
#include "signer/platform.h"
#include "signer/signer.h"

namespace rnsign::bench {
namespace {

namespace fs = std::filesystem;

using der::Sequence;
using der::Write;

// `openssl ca` takes a file for each request, and slows down as its database grows.
constexpr size_t kMaxPeerRequests = 2000;
constexpr const char* kPeerSetUp = R"(
printf '[ca]\ndefault_ca=c\n[c]\ndatabase=index\nserial=serial\nnew_certs_dir=peer\ndefault_md=sha256
default_days=365\npolicy=p\ncopy_extensions=copy\nrand_serial=yes\n[p]\ncommonName=supplied\n' >ca.cnf &&
mkdir peer && : >index)";
constexpr const char* kPeerRun =
    "openssl ca -config ca.cnf -batch -notext -keyfile ca.key -cert ca.crt -infiles *.csr "
    ">peer.pem 2>peer.log";

// Hands back zeros at once, which leaves all that a certificate costs but its signature.
class FreeSignatures final : public Client {
 public:
  explicit FreeSignatures(Client& real) : Client({}), real_(real) {}

  absl::StatusOr<SignedBatch> BlindSign(
      const SignOptions& /*options*/, std::span<const std::string> /*blinded_messages*/) override {
    return absl::UnimplementedError("certificates need no blind signatures");
  }

  absl::StatusOr<PublicKeyInfo> GetPublicKey(const std::string& key, uint32_t version) override {
    return real_.GetPublicKey(key, version);
  }
  absl::StatusOr<std::vector<KeyInfo>> ListKeys() override { return real_.ListKeys(); }
  Canceller SubmitDigests(const SignOptions& options, ByteView digests, Callback done) override {
    constexpr size_t kBytes = 256;
    done(SignedBatch{
        1, kBytes, std::vector<uint8_t>(digests.size() / DigestBytes(options.algorithm) * kBytes)});
    return [] {};
  }

 private:
  Client& real_;
};

absl::Status RunInShell(const char* command) {
  // NOLINTNEXTLINE(bugprone-command-processor): every command is a constant.
  if (std::system(command) == 0) return absl::OkStatus();
  return absl::FailedPreconditionError("the openssl command failed, or is not installed");
}

// Writes ca.crt, for the key in ca.key.
absl::Status WriteCaCertificate() {
  const Owned<BIO, BIO_free> input(BIO_new_file("ca.key", "r")), out(BIO_new_file("ca.crt", "w"));
  const EvpKey key(PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, nullptr));
  const Owned<X509, X509_free> ca(X509_new());
  X509V3_CTX context{};
  X509V3_set_ctx(&context, ca.get(), ca.get(), nullptr, nullptr, 0);
  const auto extend = [&](const char* name, const char* value) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf(nullptr, &context, name, value));
    return extension && X509_add_ext(ca.get(), extension.get(), -1) == 1;
  };
  const Owned<X509_NAME, X509_NAME_free> name(X509_NAME_new());
  const bool written =
      key && out && X509_set_version(ca.get(), X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set(X509_get_serialNumber(ca.get()), 1) == 1 &&
      X509_NAME_add_entry_by_txt(name.get(), "CN", MBSTRING_UTF8, AsBytes("bench").data(), 5, -1,
                                 0) == 1 &&
      X509_set_subject_name(ca.get(), name.get()) == 1 &&
      X509_set_issuer_name(ca.get(), name.get()) == 1 &&
      X509_time_adj_ex(X509_getm_notBefore(ca.get()), -1, 0, nullptr) != nullptr &&
      X509_time_adj_ex(X509_getm_notAfter(ca.get()), 3650, 0, nullptr) != nullptr &&
      X509_set_pubkey(ca.get(), key.get()) == 1 && extend("basicConstraints", "critical,CA:TRUE") &&
      extend("keyUsage", "keyCertSign") && extend("subjectKeyIdentifier", "hash") &&
      X509_sign(ca.get(), key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509(out.get(), ca.get()) == 1;
  return written ? absl::OkStatus() : absl::InternalError("cannot write the CA's certificate");
}

std::string RequestBody(size_t number, std::string_view public_key) {
  const std::string host = absl::StrFormat("host-%d.example.com", number);
  const std::string names =
      Sequence(Write(der::kOid, oid::kSubjectAltName),
               Write(der::kOctetString, Sequence(Write(x509::AltName::kDns, host))));
  return Sequence(Write(der::kInteger, std::string(1, '\0')),
                  Sequence(Write(der::kSet, Sequence(Write(der::kOid, oid::kCommonName),
                                                     Write(der::kUtf8String, host)))),
                  public_key,
                  Write(der::Group(0), Sequence(Write(der::kOid, oid::kExtensionRequest),
                                                Write(der::kSet, Sequence(names)))));
}

// They share the CA's key. Nothing is cached from one request to the next, so that costs the same.
absl::Status WriteRequests(Client& client, const SignOptions& options, size_t count) {
  RNSIGN_ASSIGN(const PublicKeyInfo info, client.GetPublicKey(options.key, 0));
  const std::string public_key(AsText(*Unarmor(AsBytes(info.pem))->front().der));
  std::ofstream all("requests.pem");
  size_t written = 0;
  Pipeline pipeline(client, options, [&](const absl::StatusOr<ByteView>& signature) {
    RNSIGN_TRY(signature.status());
    const std::string pem =
        x509::Pem("CERTIFICATE REQUEST",
                  Sequence(RequestBody(written, public_key), x509::Identifier(options.algorithm),
                           der::Bits(AsText(*signature))));
    if (written < kMaxPeerRequests) std::ofstream(absl::StrCat(written, ".csr")) << pem;
    ++written;
    all << pem;
    return absl::OkStatus();
  });
  for (size_t i = 0; i < count; ++i)
    RNSIGN_TRY(pipeline.AddMessage(AsBytes(RequestBody(i, public_key))));
  RNSIGN_TRY(pipeline.Finish());
  return all.flush() ? absl::OkStatus() : absl::ResourceExhaustedError("cannot write the requests");
}

// With OpenSSL's own parser, which is slow: it takes the first certificates, and then a sample.
absl::Status VerifyCertificates(const char* file, size_t count, bool check_signatures) {
  const Owned<BIO, BIO_free> ca_file(BIO_new_file("ca.crt", "r")), input(BIO_new_file(file, "r"));
  const Owned<X509, X509_free> ca(PEM_read_bio_X509(ca_file.get(), nullptr, nullptr, nullptr));
  for (size_t i = 0; i < count; ++i) {
    uint8_t* der = nullptr;
    long length = 0;  // NOLINT(google-runtime-int): OpenSSL's type.
    bool right = input && PEM_bytes_read_bio(&der, &length, nullptr, PEM_STRING_X509, input.get(),
                                             nullptr, nullptr) == 1;
    if (const uint8_t* cursor = der;
        right && check_signatures && (i < kMaxPeerRequests || i % 97 == 0)) {
      const Owned<X509, X509_free> certificate(d2i_X509(nullptr, &cursor, length));
      right = certificate && X509_verify(certificate.get(), X509_get0_pubkey(ca.get())) == 1;
    }
    OPENSSL_free(der);
    if (!right)
      return absl::InternalError(
          absl::StrCat("certificate ", i + 1, " of ", file, " is missing or wrong"));
  }
  return absl::OkStatus();
}

// Of this process and its children.
Seconds TotalCpuTime() {
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  return ReadClock(CLOCK_PROCESS_CPUTIME_ID) +
         absl::ToChronoMicroseconds(absl::DurationFromTimeval(children.ru_utime) +
                                    absl::DurationFromTimeval(children.ru_stime));
}

absl::StatusOr<Row> TimeIssuer(const char* name, size_t count,
                               absl::FunctionRef<absl::Status()> issue) {
  const Seconds cpu = TotalCpuTime();
  const Time start = Clock().Now();
  RNSIGN_TRY(issue());
  const auto items = static_cast<double>(count);
  return Row{{"issuer", name},
             {"certificates", count},
             {"per_second", items / Seconds(Clock().Now() - start).count()},
             {"per_core_second", items / (TotalCpuTime() - cpu).count()}};
}

absl::StatusOr<std::vector<Row>> RunInFolder(const CertificateBenchmark& benchmark) {
  RNSIGN_ASSIGN(const SecretBytes key_file, GenerateKeyFile(2048));
  RNSIGN_TRY(CreateSecretFile("ca.key", key_file));
  RNSIGN_TRY(WriteCaCertificate());
  if (!benchmark.without_peer) RNSIGN_TRY(RunInShell(kPeerSetUp));
  RNSIGN_ASSIGN(PrivateKey key, ParsePrivateKey(key_file));
  RNSIGN_ASSIGN(const std::shared_ptr<Signer> signer, Signer::Create(benchmark.signer));
  RNSIGN_TRY(signer->AddKey("ca", 1, std::move(key)));
  const auto client = Client::InProcess(signer);
  const SignOptions signing{.key = "ca"};
  RNSIGN_TRY(WriteRequests(*client, signing, benchmark.count));

  std::vector<Row> rows;
  if (!benchmark.without_peer) {
    const size_t peer_count = std::min(benchmark.count, kMaxPeerRequests);
    RNSIGN_ASSIGN(rows.emplace_back(),
                  TimeIssuer("openssl ca", peer_count, [] { return RunInShell(kPeerRun); }));
    RNSIGN_TRY(VerifyCertificates("peer.pem", peer_count, /*check_signatures=*/true));
    GpuUse(nullptr).AddColumns(rows.back());
  }
  FreeSignatures free(*client);
  for (const bool signs : {true, false}) {
    const issue::JobOptions job{
        .inputs = {"requests.pem"},
        .terms = {.ca_certificate = "ca.crt", .profile = *issue::FindProfile("server-client")},
        .output = signs ? "signed.pem" : "unsigned.pem",
        .threads = benchmark.signer.threads != 0 ? benchmark.signer.threads : AvailableCores(),
        .spot_check = false};
    const GpuUse gpu_use(signer.get());
    RNSIGN_ASSIGN(
        rows.emplace_back(),
        TimeIssuer(signs ? "rnsign issue" : "all but the CA's signature", benchmark.count,
                   [&] { return issue::RunJob(signs ? *client : free, signing, job).status(); }));
    gpu_use.AddColumns(rows.back());
    RNSIGN_TRY(VerifyCertificates(job.output.c_str(), benchmark.count, signs));
    fs::remove(job.output);
  }
  for (Row& row : rows) {
    const double ratio =
        row["per_core_second"].get<double>() / rows.front()["per_core_second"].get<double>();
    row["vs_openssl"] = benchmark.without_peer ? Row() : Row(ratio);
  }
  return rows;
}

}  // namespace

absl::StatusOr<std::vector<Row>> Run(const CertificateBenchmark& benchmark) {
  return InTemporaryFolder([&] { return RunInFolder(benchmark); });
}

}  // namespace rnsign::bench
