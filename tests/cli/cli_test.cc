// The rnsign and rnsign-bench programs, as a user runs them.
#include <absl/strings/escaping.h>
#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include "signer/platform.h"
#include "tests/support/programs.h"

namespace rnsign::testing {
namespace {

struct Cli {
  Cli() { WriteFile(folder / "keys/k.pem", ReadFile(DataFile("keys/pkcs1.pem"))); }

  // $S stands for the signer's flags.
  Output Run(const std::string& command) const {
    return Shell(folder, "S='" + signer + "'; " + command);
  }

  void UseServer(bool use) {
    if (use) signer = "--server " + daemon.emplace(folder, "--keys keys").address() + " --key k";
  }

  // The lines that signing these messages should print.
  std::string Lines(std::initializer_list<std::string_view> messages) const {
    std::string lines;
    for (const std::string_view message : messages) {
      lines += absl::Base64Escape(
                   AsText(OpenSslSignature(folder / "keys/k.pem", Algorithm::kRs256, message))) +
               "\n";
    }
    return lines;
  }

  Output SignLines(std::string_view input, const std::string& flags = "") const {
    WriteFile(folder / "in", input);
    return Run("rnsign sign $S --lines " + flags + " <in");
  }

  TempFolder folder;
  std::optional<Daemon> daemon;
  std::string signer = "--key keys/k.pem";
};

TEST_CASE_METHOD(Cli, "Signed files verify with openssl dgst", "[cli]") {
  UseServer(GENERATE(false, true));
  const Output made = Run("echo a >'a b'; : >empty; rnsign sign $S 'a b' missing keys empty");
  CHECK(made.status == 1);
  CHECK(Mentions(made.err, "'missing': No such file"));
  CHECK(Mentions(made.err, "2 of 4 files failed"));
  CHECK(Run("rnsign pubkey $S >pub && for f in 'a b' empty; do openssl dgst -sha256 -verify pub "
            "-signature \"$f.sig\" \"$f\"; done")
            .out == "Verified OK\nVerified OK\n");
  CHECK(Run("rnsign verify $S 'a b' && rnsign verify --key $KEYS/crt-only.pem empty").status == 0);
  CHECK(Run("echo b >>empty; rnsign verify --key pub empty").status == 1);
  CHECK(Run("rnsign sign $S --alg ps512 - <empty >s && openssl dgst -sha512 -sigopt "
            "rsa_padding_mode:pss "
            "-sigopt rsa_pss_saltlen:64 -verify pub -signature s empty")
            .status == 0);
}

TEST_CASE_METHOD(Cli, "Lines are signed the same however they were saved", "[cli]") {
  UseServer(GENERATE(false, true));
  for (const std::string& input : {std::string("a\n\n b\rc \n"), std::string("a\r\n\r\n b\rc "),
                                   std::string("\xef\xbb\xbf"
                                               "a\n\n b\rc \r\n"),
                                   ToUtf16("a\r\n\r\n b\rc \r\n", false)}) {
    CHECK(SignLines(input).out == Lines({"a", "", " b\rc "}));
  }
  for (const char* no_lines : {"", "\xef\xbb\xbf"}) {
    const Output output = SignLines(no_lines);
    CHECK((output.status == 0 && output.out.empty()));
  }
  // The CR is the last byte of one read, and the LF the first of the next.
  const std::string long_line((size_t{1} << 16) - 1, 'x');
  CHECK(SignLines(long_line + "\r\nb").out == Lines({long_line, "b"}));
  CHECK(SignLines(long_line + "\ry").out == Lines({long_line + "\ry"}));
}

TEST_CASE_METHOD(Cli, "A bad line is named, and shifts nothing", "[cli]") {
  const Output hex = SignLines("61\nzz\n616\n 4A6b \n", "--hex");
  CHECK(hex.status == 1);
  CHECK(hex.out == Lines({"a"}) + "\n\n" + Lines({"Jk"}));
  CHECK(Mentions(hex.err, "line 2: 'z' is not a hex digit"));
  CHECK(Mentions(hex.err, "line 3: it has an odd number"));

  const Output digests = SignLines("abcd\n" + ToHex(DigestOf(Algorithm::kRs256, "a")), "--digest");
  CHECK(digests.out == "\n" + Lines({"a"}));
  CHECK(Mentions(digests.err, "line 1: the digest has 2 bytes"));
}

TEST_CASE_METHOD(Cli, "Lines verify, and a wrong or missing one is named", "[cli]") {
  CHECK(Run("seq 300 >in; rnsign sign $S --lines <in >s && rnsign verify $S --lines --signatures s "
            "<in")
            .out == "300 verified\n");
  CHECK(Mentions(Run("sed 7s/7/x/ in | rnsign verify $S --lines --signatures s").err,
                 "line 7: the signature is not valid"));
  CHECK(Mentions(Run("seq 301 | rnsign verify $S --lines --signatures s").err,
                 "line 301 has no signature"));
  CHECK(Mentions(Run("seq 299 | rnsign verify $S --lines --signatures s").err,
                 "line 300 has a signature and no message"));
}

TEST_CASE_METHOD(Cli, "Each line is answered before the next is sent", "[cli]") {
  CHECK(Run("coproc rnsign sign $S --lines; for m in a b; do echo $m >&${COPROC[1]}; read -t 30 -u "
            "${COPROC[0]} s; echo $s; done")
            .out == Lines({"a", "b"}));
}

TEST_CASE_METHOD(Cli, "Memory does not grow with the input", "[cli]") {
  if (kSanitized) SKIP("a sanitizer holds on to freed memory");
  CHECK(Run("head -c 400M /dev/zero | rnsign sign $S --lines --engine cpu-portable").out.size() ==
        Lines({""}).size());
  rusage children{};
  getrusage(RUSAGE_CHILDREN, &children);
  CHECK(children.ru_maxrss < 200'000);
}

TEST_CASE_METHOD(Cli, "A closed pipe or a full disk is an error", "[cli]") {
  const Output full = Run("echo a | rnsign sign $S --lines >/dev/full");
  CHECK(full.status == 1);
  CHECK(Mentions(full.err, "No space left"));
  const Output closed =
      Run("yes | rnsign sign $S --lines | head -n 1 >/dev/null; exit ${PIPESTATUS[1]}");
  CHECK(closed.status == 1);
  CHECK(Mentions(closed.err, "Broken pipe"));
  CHECK(Run("rnsign pubkey $S >/dev/full").status == 1);
  CHECK(Run("echo a >f; echo old >f.sig; (ulimit -f 0; rnsign sign $S f 2>/dev/null); echo $?; cat "
            "f.sig; ls -A | grep -c rnsign")
            .out == "1\nold\n0\n");
}

TEST_CASE_METHOD(Cli, "keygen writes a private file and never overwrites", "[cli]") {
  CHECK(Run("umask 0; rnsign keygen new.pem && stat -c %a new.pem && openssl pkey -in new.pem "
            "-check -noout")
            .out == "600\nKey is valid\n");
  const std::string before = ReadFile(folder / "new.pem");
  CHECK(Mentions(Run("rnsign keygen new.pem").err, "already exists"));
  CHECK(ReadFile(folder / "new.pem") == before);
  CHECK(Mentions(Run("rnsign keygen --bits 1024 weak.pem").err, "--allow-weak-keys"));
  CHECK(Run("echo secret >p; rnsign keygen --passphrase-file p enc.pem && grep -q ENCRYPTED "
            "enc.pem && "
            "rnsign sign --key enc.pem --passphrase-file p p")
            .status == 0);
}

TEST_CASE_METHOD(Cli, "keys and engines print tables and JSON", "[cli]") {
  UseServer(true);
  const std::string remote = Run("rnsign keys --json --server " + daemon->address()).out;
  CHECK(nlohmann::json::parse(remote).at(0).at("name") == "k");
  CHECK(Run("rnsign keys --json --keys keys").out == remote);
  CHECK(Mentions(Run("rnsign keys --key keys/k.pem").out, "RS256,RS384"));

  const auto engines = nlohmann::json::parse(Run("rnsign engines --json").out);
  CHECK(engines.size() == EngineNames().size());
  for (const auto& engine : engines)
    CHECK(engine.at("available") == engine.at("reason").get<std::string>().empty());
}

TEST_CASE_METHOD(Cli, "Wrong usage exits with 2, and a failure with 1", "[cli]") {
  for (const std::string arguments :
       {"", "sign f", "sign $S", "sign $S --lines f", "sign $S --hex f", "sign $S --alg ES256 f",
        "sign $S --engine x f", "sign $S --threads 0 f", "sign $S --gpus 0,x f",
        "sign --server unix:s --key k --threads 1 f", "verify $S --lines", "keygen", "keys"}) {
    CHECK(Run("rnsign " + arguments).status == 2);
  }
  for (const std::string command : {"sign", "verify", "keygen", "pubkey", "keys", "engines"}) {
    CHECK(Mentions(Run("rnsign " + command + " --help").out, "\n  rnsign " + command));
  }
  const Output absent = Run("rnsign sign --server unix:absent --key k --lines");
  CHECK(absent.status == 1);
  CHECK(Mentions(absent.err, "server 'unix:absent'"));
}

TEST_CASE_METHOD(Cli, "The benchmarks run, and report as JSON", "[bench]") {
  const auto results = [&](const std::string& arguments) {
    return nlohmann::json::parse(
               Run("rnsign-bench " + arguments + " --bits 1024 --seconds 0 --json").out)
        .at("results");
  };
  const auto engines = results("engines --rounds 1 --batch 2 --engine cpu-portable");
  CHECK(engines.front().at("engine") == "openssl");
  CHECK(engines.back().at("engine") == "cpu-portable");
  CHECK(engines.back().at("per_second") > 0);
  const auto service = results("service --batch 3 --callers 2 --alg PS256").at(0);
  CHECK(service.at("calls") == 2);
  CHECK(
      results("service --batch 2 --callers 1 --keys 3 --rate 1000 --in-process").at(0).at("keys") ==
      3);
  CHECK(results("service --batch 100 --copy-only").at(0).at("server_cpu_us") > 0);
  CHECK(service.at("p99_ms") >= service.at("p50_ms"));
}

}  // namespace
}  // namespace rnsign::testing
