#include <openssl/rand.h>
#include <sys/random.h>
#include <valgrind/memcheck.h>

#include <iostream>

#include "core/constant_time.h"
#include "core/test_keys.h"
#include "cpu/engines.h"
#include "cpu/lane_engine.h"
#include "signer/engines/blind_signing.h"
#include "tests/leaks/leaks.h"
#include "tests/support/ifma_twin.h"

#ifdef RNSIGN_WITH_CUDA
#include "tests/support/fibers.h"
#include "tests/support/host_device.h"
#endif

void rnsign_on_declassify(const void* data, size_t bytes) {
  VALGRIND_MAKE_MEM_DEFINED(data, bytes);
}

static bool randomness_is_secret = false;

// In place of OpenSSL's, so that blinding factors can be marked as they are drawn.
int RAND_bytes_ex(OSSL_LIB_CTX* /*ctx*/, unsigned char* buf, size_t num, unsigned /*strength*/) {
  const bool filled = std::cmp_equal(getrandom(buf, num, 0), num);
  if (randomness_is_secret) VALGRIND_MAKE_MEM_UNDEFINED(buf, num);
  return filled ? 1 : 0;
}

namespace rnsign::testing {
namespace {

// Valgrind has no AVX-512, so those engines run on their twins. It has MULX and ADX, and hides
// them.
absl::StatusOr<std::shared_ptr<Engine>> EngineUnderValgrind(const std::string& name) {
  if (name.starts_with("control")) return NewControl(name);
  if (name.starts_with("cpu-ifma"))
    return cpu::NewLaneEngine(name == "cpu-ifma" ? &kIfmaLanesTwin : &kIfmaSingleTwin);
#ifdef RNSIGN_WITH_CUDA
  fiber_stack_bytes = size_t{1} << 20;
  if (name.starts_with("gpu")) return NewHostEngine(name);
#endif
  cpu::Features features = cpu::HostFeatures();
  features.adx = features.avx2;
  for (const EngineOffer& offer : cpu::OfferEngines(features)) {
    if (offer.name == (name == "blinding" ? "cpu-portable" : name)) return offer.engine;
  }
  return Invalid("there is no such engine");
}

bool IsTainted(ByteView bytes) {
  std::vector<uint8_t> undefined(bytes.size());
  std::ignore = VALGRIND_GET_VBITS(bytes.data(), undefined.data(), bytes.size());
  return std::ranges::any_of(undefined, std::identity());
}

// False if the run proves nothing: the signatures are wrong, or no secret went into them.
bool SignTainted(Engine& engine, const PrivateKey& key, const std::string& subject) {
  const auto tables = engine.Prepare(key);
  for (const std::span<std::byte> region : tables->SecretRegions())
    VALGRIND_MAKE_MEM_UNDEFINED(region.data(), region.size());
  size_t count = subject.starts_with("gpu") ? 2 : 1;  // The host's spot check makes one public.
  if (key.size() == KeySize::k1024 && subject.starts_with("cpu")) count = 8;  // Every lane.
  KnownAnswers answers(key.public_key(), count);
  const Task task = answers.NewTask(*tables);
  const PublicKey* blind_key = subject == "blinding" ? &key.public_key() : nullptr;
  randomness_is_secret = blind_key != nullptr;
  if (!SignWithBlinding(engine, {&task, 1}, {&blind_key, 1}, nullptr).ok()) return false;
  randomness_is_secret = false;
  const bool was_tainted = IsTainted(task.signatures) || subject.starts_with("control");
  Declassify(task.signatures.data(), task.signatures.size());
  return was_tainted && answers.Solved();
}

}  // namespace

int CheckTaint(const std::string& subject, bool every_size) {
  const auto engine =
      RUNNING_ON_VALGRIND != 0 ? EngineUnderValgrind(subject) : Invalid("it needs Valgrind");
  if (!engine.ok()) {
    std::cout << "skipped: " << engine.status().message() << '\n';
    return kSkipped;
  }
  // Emulation under Valgrind is slow, and the larger sizes run the same source.
  const bool is_emulated = subject.starts_with("gpu") || subject.starts_with("cpu-ifma");
  std::vector sizes = {KeySize::k1024};
  if (subject.starts_with("cpu")) sizes.push_back(KeySize::k2048x3);
  // All GPU engines share the fold kernel.
  if (subject == "gpu-jeljeli") sizes.push_back(KeySize::k3072x3);
  if (!is_emulated) {
    sizes.insert(sizes.end(), {KeySize::k2048, KeySize::k3072, KeySize::k4096, KeySize::k8192x5,
                               KeySize::kIrregular});
  }
  if (every_size) {
    sizes.assign(kRegularKeySizes.begin(), kRegularKeySizes.end());
    sizes.push_back(KeySize::kIrregular);
  }
  for (const KeySize size : sizes) {
    if ((*engine)->CapacityFor(size).ok() && !SignTainted(**engine, TestKey(size), subject)) {
      std::cout << subject << " did not sign with the marked secrets\n";
      return 1;
    }
  }
  const unsigned leaks = VALGRIND_COUNT_ERRORS;
  std::cout << subject << ": " << leaks << " branches or addresses depended on a secret\n";
  return (leaks > 0) == subject.starts_with("control") ? 0 : 1;
}

}  // namespace rnsign::testing
