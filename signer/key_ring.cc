#include "signer/key_ring.h"

namespace rnsign {

absl::Status KeyRing::Add(std::shared_ptr<SigningKey> key) {
  constexpr size_t kMaxNameBytes = 255;
  if (key->name().empty() || key->name().size() > kMaxNameBytes || !IsPrintable(key->name())) {
    return Invalid("the key name ", Quote(key->name()), " is not 1 to ", kMaxNameBytes,
                   " bytes of printable UTF-8");
  }
  if (key->version() == 0) return Invalid("versions of key ", Quote(key->name()), " start at 1");
  const std::scoped_lock lock(mutex_);
  auto& slot = keys_[key->name()][key->version()];
  if (slot) return absl::AlreadyExistsError(absl::StrCat(key->Label(), " is loaded already"));
  slot = std::move(key);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<SigningKey>> KeyRing::Find(std::string_view name,
                                                          uint32_t version) const {
  if (name.empty()) return Invalid("no key is named");
  const std::shared_lock lock(mutex_);
  const auto named = keys_.find(name);
  if (named == keys_.end())
    return absl::NotFoundError(absl::StrCat("there is no key ", Quote(name)));
  if (version == 0) return named->second.rbegin()->second;
  const auto found = named->second.find(version);
  if (found != named->second.end()) return found->second;
  return absl::NotFoundError(absl::StrCat("key ", Quote(name), " has no version ", version));
}

std::vector<KeyInfo> KeyRing::List() const {
  const std::shared_lock lock(mutex_);
  std::vector<KeyInfo> list;
  for (const auto& [name, versions] : keys_) {
    const SigningKey& active = *versions.rbegin()->second;
    KeyInfo& info = list.emplace_back(KeyInfo{.name = name,
                                              .active_version = active.version(),
                                              .bits = active.public_key().bits(),
                                              .algorithms = active.public_key().algorithms()});
    for (const auto& entry : versions) info.versions.push_back(entry.first);
  }
  return list;
}

}  // namespace rnsign
