#include "core/constant_time.h"
#include "core/recoding.h"
#include "core/rns/base.h"
#include "core/test_keys.h"
#include "core/text.h"
#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

// Works on exponents, so that its result is the exponent that the digits spell.
struct ExponentMachine {
  void Store(uint32_t entry) { table.at(entry) = accumulator; }
  void Load(uint32_t digit) { accumulator = table.at(digit); }
  void Multiply(uint32_t digit) {
    accumulator += table.at(digit);
    trace += 'M';
  }
  void Square() {
    accumulator *= 2;
    trace += 'S';
  }

  std::vector<BigInt> table;
  BigInt accumulator = 1;
  std::string trace;
};

TEST_CASE("Every exponent takes the same steps, and comes out right", "[core]") {
  const BigInt prime = TestKey(KeySize::k1024).Factor(0).prime;
  for (uint32_t window = 1; window <= 6; ++window) {
    const Schedule schedule{.exponent_bits = 512, .window_bits = window};
    std::string first_trace;
    for (const BigInt& exponent : Random().EdgeThenRandomBelow(prime - 1, 20)) {
      Bytes digits(schedule.digits());
      Recode({.prime = prime, .exponent = exponent}, schedule, digits);
      ExponentMachine machine{.table = std::vector<BigInt>(schedule.entries())};
      Exponentiate(machine, schedule, digits.data());
      REQUIRE(machine.accumulator > 0);
      REQUIRE(machine.accumulator % (prime - 1) == exponent);
      if (first_trace.empty()) first_trace = machine.trace;
      REQUIRE(machine.trace == first_trace);
    }
  }
}

TEST_CASE("A base's weighted terms add up to the number", "[core]") {
  const RnsBase base(28, 20, /*skip=*/3);
  for (const BigInt& x : Random().EdgeThenRandomBelow(base.product(), 20)) {
    std::vector<uint32_t> weights(base.size());
    base.Tabulate(weights, [&](size_t i) -> BigInt { return x * base.InverseTerm(i); });
    BigInt sum = 0;
    for (size_t i = 0; i < base.size(); ++i) sum += weights[i] * base.terms()[i];
    const BigInt alpha = sum / base.product();
    REQUIRE(alpha < base.size());
    REQUIRE(sum + alpha * base.terms().back() == x);
  }
}

TEST_CASE("Masks are all ones or all zeros", "[core]") {
  for (const uint32_t a : {0U, 1U, 0x7fffffffU, 0x80000000U, ~0U}) {
    for (const uint32_t b : {0U, 1U, 0x80000000U, ~0U})
      REQUIRE(MaskIfEqual(a, b) == (a == b ? ~0U : 0U));
  }
}

TEST_CASE("Text decodes the same wherever its chunks end", "[core]") {
  using namespace std::string_literals;
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\xef\xbb\xbfx\xef\xbb\xbf", "x\xef\xbb\xbf"},
      {"\xef\xbb", "\xef\xbb"},
      {"\xffx\0"s, "\xffx\0"s},
      {"\xff\xfe\xe9\0\xac\x20\x3d\xd8\x00\xde"s, "\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80"},
      {"\xfe\xff\xd8\x3d\0x\0"s, "\xef\xbf\xbdx\xef\xbf\xbd"}};
  for (const auto& [input, expected] : cases) {
    for (size_t cut = 0; cut <= input.size(); ++cut) {
      TextDecoder decoder;
      SecretBytes text;
      decoder.Decode(AsBytes(input).first(cut), text);
      decoder.Decode(AsBytes(input).subspan(cut), text);
      decoder.Finish(text);
      REQUIRE(AsText(text) == expected);
    }
  }
}

TEST_CASE("Quoted text cannot forge a log line", "[core]") {
  CHECK(Quote("cl\xc3\xa9") == "'cl\xc3\xa9'");
  CHECK(Quote("a\nb\x1b[0m\xff\xe2\x80\xae") == R"('a\nb\x1b[0m\xff\xe2\x80\xae')");
  CHECK(Quote(std::string(5000, 'x')).size() == 205);
}

TEST_CASE("Freed secrets are wiped", "[core]") {
  // The pool keeps its pages, so the block can still be read.
  auto* block = static_cast<uint8_t*>(AllocateSecret(256));
  std::fill_n(block, 256, 0x5a);
  FreeSecret(block, 256);
  REQUIRE(std::count(block, block + 256, 0x5a) == 0);
}

}  // namespace
}  // namespace rnsign::testing
