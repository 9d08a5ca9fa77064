#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_format.h>
#include <absl/time/clock.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <sys/resource.h>

#include <fstream>

#include "bench/benchmarks.h"
#include "client/issue/job.h"
#include "client/pipeline.h"
#include "client/x509/oids.h"
#include "core/armor.h"
#include "core/key_file.h"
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
openssl req -x509 -key ca.key -subj /CN=bench -days 3650 -addext keyUsage=keyCertSign -out ca.crt &&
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
  RNSIGN_TRY(RunInShell(kPeerSetUp));
  RNSIGN_ASSIGN(PrivateKey key, ParsePrivateKey(key_file));
  RNSIGN_ASSIGN(const std::shared_ptr<Signer> signer, Signer::Create(benchmark.signer));
  RNSIGN_TRY(signer->AddKey("ca", 1, std::move(key)));
  const auto client = Client::InProcess(signer);
  const SignOptions signing{.key = "ca"};
  RNSIGN_TRY(WriteRequests(*client, signing, benchmark.count));

  std::vector<Row> rows;
  const size_t peer_count = std::min(benchmark.count, kMaxPeerRequests);
  RNSIGN_ASSIGN(rows.emplace_back(),
                TimeIssuer("openssl ca", peer_count, [] { return RunInShell(kPeerRun); }));
  RNSIGN_TRY(VerifyCertificates("peer.pem", peer_count, /*check_signatures=*/true));
  FreeSignatures free(*client);
  for (const bool signs : {true, false}) {
    const issue::JobOptions job{
        .inputs = {"requests.pem"},
        .ca_certificate = "ca.crt",
        .profile = *issue::FindProfile("server-client"),
        .output = signs ? "signed.pem" : "unsigned.pem",
        .threads = benchmark.signer.threads != 0 ? benchmark.signer.threads : AvailableCores(),
        .spot_check = false};
    RNSIGN_ASSIGN(
        rows.emplace_back(),
        TimeIssuer(signs ? "rnsign issue" : "all but the CA's signature", benchmark.count,
                   [&] { return issue::RunJob(signs ? *client : free, signing, job).status(); }));
    RNSIGN_TRY(VerifyCertificates(job.output.c_str(), benchmark.count, signs));
    fs::remove(job.output);
  }
  for (Row& row : rows) {
    row["vs_openssl"] =
        row["per_core_second"].get<double>() / rows.front()["per_core_second"].get<double>();
    row["peak_host_mb"] = &row == rows.data() ? Row() : Row(PeakMegabytes());
  }
  return rows;
}

}  // namespace

absl::StatusOr<std::vector<Row>> Run(const CertificateBenchmark& benchmark) {
  std::error_code error;
  std::string folder = fs::absolute(fs::temp_directory_path(error) / "rnsign-bench-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr)
    return absl::ErrnoToStatus(errno, "cannot make a temporary folder");
  const absl::Cleanup remove = [&, home = fs::current_path()] {
    fs::current_path(home, error);
    fs::remove_all(folder, error);
  };
  fs::current_path(folder);
  return RunInFolder(benchmark);
}

}  // namespace rnsign::bench
