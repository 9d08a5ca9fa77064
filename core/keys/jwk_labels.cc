#include "core/keys/jwk_labels.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "core/text.h"

namespace rnsign {

std::vector<std::string> JwkLabels::Objections(KeyOperation operation,
                                               std::span<const Algorithm> algorithms) const {
  std::vector<std::string> objections;
  const auto object = [&](std::string_view member, std::string_view value, std::string_view what) {
    objections.push_back(absl::StrCat("its JWK has \"", member, "\" ", Quote(value),
                                      ", which forbids ", what,
                                      "; verifiers that have that JWK may reject the signatures"));
  };
  const std::string_view doing = operation == KeyOperation::kSign ? "signing" : "verifying";
  if (!use.empty() && use != "sig") object("use", use, doing);

  // A private JWK lists only "sign", and yet its public half is there to verify.
  const auto permits = [&](const std::string& listed) {
    return listed == "sign" || (listed == "verify" && operation == KeyOperation::kVerify);
  };
  if (key_ops && std::ranges::none_of(*key_ops, permits))
    object("key_ops", absl::StrJoin(*key_ops, ", "), doing);

  if (alg.empty()) return objections;
  std::vector<Algorithm> others(algorithms.begin(), algorithms.end());
  std::erase(others, AlgorithmFromName(alg));
  if (!others.empty()) {
    object("alg", alg, JoinNames(others, " and "));
  } else if (!AlgorithmFromName(alg)) {
    object("alg", alg, "every algorithm of rnsign");
  }
  return objections;
}

}  // namespace rnsign
