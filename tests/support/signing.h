// Driving an engine directly.
#pragma once

#include "core/engine.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {

// Raw inputs under one key, and the buffers for their signatures.
struct Work {
  Work(const Engine& engine, const PrivateKey& private_key, const std::vector<BigInt>& values)
      : key(private_key),
        tables(engine.Prepare(key)),
        bytes(key.public_key().bytes()),
        inputs(values.size() * bytes),
        signatures(inputs.size(), 0xee),
        verdicts(values.size()) {
    for (size_t i = 0; i < values.size(); ++i)
      ToBigEndian(values[i], std::span(inputs).subspan(i * bytes, bytes));
  }

  Task AsTask() { return {tables.get(), inputs, signatures, verdicts}; }
  ByteView input(size_t i) const { return ByteView(inputs).subspan(i * bytes, bytes); }
  ByteView signature(size_t i) const { return ByteView(signatures).subspan(i * bytes, bytes); }
  size_t passed() const { return std::ranges::count(verdicts, Verdict::kPassed); }

  absl::Status SignOn(Engine& engine, Partner* partner = nullptr) {
    const Task task = AsTask();
    return engine.Sign({&task, 1}, partner);
  }

  // What passed is the one root below n, as GMP finds with the public key. What did not is blank.
  void RequireRightOrBlank() const {
    const PublicKey& public_key = key.public_key();
    for (size_t i = 0; i < verdicts.size(); ++i) {
      CAPTURE(i, public_key.bits(), ToHex(input(i)));
      const bool released = verdicts[i] == Verdict::kPassed;
      const BigInt s = FromBigEndian(signature(i));
      REQUIRE(s < public_key.modulus());
      REQUIRE(PowMod(s, public_key.exponent(), public_key.modulus()) ==
              (released ? FromBigEndian(input(i)) : 0));
    }
  }

  void RequireAllRight() const {
    REQUIRE(passed() == verdicts.size());
    RequireRightOrBlank();
  }

  PrivateKey key;
  std::unique_ptr<KeyTables> tables;
  size_t bytes;
  Bytes inputs, signatures;
  std::vector<Verdict> verdicts;
};

}  // namespace rnsign::testing
