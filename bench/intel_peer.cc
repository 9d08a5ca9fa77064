#include "bench/intel_peer.h"

#include <dlfcn.h>

#include "core/padding.h"
#include "core/test_keys.h"

namespace rnsign::bench {
namespace {

// One of a key's numbers, for every lane.
class SameInLanes {
 public:
  SameInLanes(const BigInt& value, size_t bits)
      : words_(std::make_shared<std::vector<uint64_t>>(bits / 64)) {
    ToWords(value, *words_);
    lanes_.fill(words_->data());
  }

  const uint64_t* const* lanes() const { return lanes_.data(); }

 private:
  std::shared_ptr<std::vector<uint64_t>> words_;
  std::array<const uint64_t*, IntelLibrary::kLanes> lanes_{};
};

struct LaneRows {
  explicit LaneRows(size_t width) : bytes(lanes.size() * width) {
    for (size_t i = 0; i < lanes.size(); ++i) lanes[i] = &bytes[i * width];
  }

  std::array<uint8_t*, IntelLibrary::kLanes> lanes{};
  std::vector<uint8_t> bytes;
};

}  // namespace

absl::StatusOr<IntelLibrary> IntelLibrary::Load(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW);
  if (handle == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the C library keeps this message for each thread.
    return absl::NotFoundError(absl::StrCat(dlerror(), "; put its folder in LD_LIBRARY_PATH"));
  }
  IntelLibrary library;
  library.private_crt_ =
      reinterpret_cast<decltype(private_crt_)>(dlsym(handle, "mbx_rsa_private_crt_mb8"));
  library.public_ = reinterpret_cast<decltype(public_)>(dlsym(handle, "mbx_rsa_public_mb8"));
  if (library.private_crt_ == nullptr || library.public_ == nullptr)
    return Invalid(path, " is not Intel's crypto_mb");

  const PrivateKey& key = TestKey(KeySize::k1024);
  std::vector<uint8_t> signature(key.public_key().bytes());
  if (!library.SignerFor(key)(Workload(key.public_key(), Algorithm::kRs256, 1), signature).ok())
    return absl::FailedPreconditionError(absl::StrCat(path, " cannot sign on this CPU"));
  return library;
}

SignBatch IntelLibrary::SignerFor(const PrivateKey& key) const {
  const size_t bits = key.public_key().bits(), bytes = key.public_key().bytes();
  const PrimeFactor first = key.Factor(0), second = key.Factor(1);
  const SameInLanes n(key.public_key().modulus(), bits);
  const SameInLanes p(first.prime, bits / 2), dp(first.exponent, bits / 2);
  const SameInLanes q(second.prime, bits / 2), dq(second.exponent, bits / 2);
  const SameInLanes q_inverse(Inverse(second.prime, first.prime), bits / 2);
  return [=, *this](const Workload& workload, MutableByteView signatures) {
    LaneRows inputs(bytes), outputs(bytes), recovered(bytes);
    for (size_t done = 0; done < workload.count(); done += kLanes) {
      const size_t count = std::min(kLanes, workload.count() - done);
      for (size_t i = 0; i < count; ++i)
        EncodePkcs1(Hash::kSha256, workload.digest(done + i), {inputs.lanes[i], bytes});
      const uint32_t signing =
          private_crt_(inputs.lanes.data(), outputs.lanes.data(), p.lanes(), q.lanes(), dp.lanes(),
                       dq.lanes(), q_inverse.lanes(), static_cast<int>(bits), nullptr, nullptr);
      const uint32_t checking = public_(outputs.lanes.data(), recovered.lanes.data(), n.lanes(),
                                        static_cast<int>(bits), nullptr, nullptr);
      if (signing != 0 || checking != 0 || recovered.bytes != inputs.bytes)
        return absl::InternalError("a signature failed its check");
      std::copy_n(outputs.bytes.begin(), count * bytes, &signatures[done * bytes]);
    }
    return absl::OkStatus();
  };
}

}  // namespace rnsign::bench
