#include "bench/methods.h"

#include <memory>

#include "core/test_keys.h"
#include "cpu/cpu_features.h"
#include "cpu/field.h"
#include "cpu/lane_ring.h"

namespace rnsign::bench {
namespace {

using cpu::Limb;
using cpu::Limbs;

Limbs ToLimbs(const BigInt& value) {
  Limbs limbs;
  ToWords(value, limbs);
  return limbs;
}

struct Operands {
  explicit Operands(KeySize key_size) : size(key_size), p(TestKey(size).Factor(0).prime) {}

  // Whether result = value / 2^radix_bits mod p.
  bool Reduces(const BigInt& result, const BigInt& value, size_t radix_bits) const {
    return ((result << radix_bits) - value) % p == 0;
  }

  KeySize size;
  BigInt p;
  BigInt a = TestKey(size).Factor(0).exponent;
  BigInt b = TestKey(size).Factor(1).exponent % p;
};

void GmpProduct(Limb* t, const Limb* a, const Limb* b, size_t n) {
  mpn_mul_n(t, a, b, static_cast<mp_size_t>(n));
}
void GmpSquare(Limb* t, const Limb* a, size_t n) { mpn_sqr(t, a, static_cast<mp_size_t>(n)); }
// Each cleared limb keeps its row's carry, until they are all added at the end.
void GmpReduce(Limb* r, Limb* t, const cpu::ModulusView& m) {
  const auto n = static_cast<mp_size_t>(m.size);
  for (mp_size_t i = 0; i < n; ++i)
    t[i] = mpn_addmul_1(t + i, m.limbs, n, t[i] * m.negated_inverse);
  mpn_cnd_sub_n(mpn_add_n(r, t + n, t, n), r, r, m.limbs, n);
}
constexpr cpu::Multiplier kGmp = cpu::Separated<GmpProduct, GmpSquare, GmpReduce>(1);

Method OnLimbs(std::string name, const cpu::Multiplier& multiplier, const Operands& given) {
  struct State {
    Limbs p, a, b, x, t;
    cpu::ModulusView m;
  };
  const auto s =
      std::make_shared<State>(State{ToLimbs(given.p), ToLimbs(given.a), ToLimbs(given.b)});
  const size_t n = PrimeBits(given.size) / cpu::kLimbBits;
  s->m = {s->p.data(), n, NegatedInverse(s->p[0])};
  Method method{std::move(name)};
  auto& [product, square, reduce, mod_multiply, mod_square] = method.operations;
  if (const cpu::Steps steps = multiplier.steps; steps.product != nullptr) {
    product = [=] { steps.product(s->t.data(), s->a.data(), s->b.data(), n); };
    square = [=] { steps.square(s->t.data(), s->a.data(), n); };
    reduce = [=] { steps.reduce(s->x.data(), s->t.data(), s->m); };
  }
  mod_multiply = [=] { multiplier.multiply(s->x.data(), s->x.data(), s->b.data(), s->m); };
  mod_square = [=] { multiplier.square(s->x.data(), s->x.data(), s->m); };
  method.is_right = [=] {
    s->x = s->a;
    mod_multiply();
    mod_square();
    return given.Reduces(FromWords(s->x), given.a * given.a * given.b * given.b,
                         3 * n * cpu::kLimbBits);
  };
  return method;
}

[[maybe_unused]] Method OnField(std::string name, const std::shared_ptr<cpu::Field>& field,
                                const Operands& given) {
  const auto x = std::make_shared<SecretVector<Limb>>(cpu::kMaxLimbs);
  const auto y = std::make_shared<SecretVector<Limb>>(cpu::kMaxLimbs);
  const auto multiply = [=] { field->Multiply(x->data(), y->data()); };
  const auto square = [=] { field->Square(x->data()); };
  const auto is_right = [=] {
    field->Enter(x->data(), ToLimbs(given.a));
    field->Enter(y->data(), ToLimbs(given.b));
    multiply();
    square();
    return given.Reduces(FromWords(field->Leave(x->data())), given.a * given.a * given.b * given.b,
                         0);
  };
  return {std::move(name), 1, {nullptr, nullptr, nullptr, multiply, square}, is_right};
}

// A ring's memory is a stack, so the method keeps its operands apart from one.
[[maybe_unused]] Method OnLanes(std::string name, const cpu::LaneMultiplier& multiplier,
                                const Operands& given) {
  const size_t bits = PrimeBits(given.size);
  const size_t digits = multiplier.Digits(bits), words = multiplier.padded_words(digits);
  const cpu::LaneModulus modulus(multiplier, bits, given.p);
  const auto spread = [=](std::span<const Limb> value) {
    const auto number = std::make_shared<SecretVector<uint64_t>>(words);
    const cpu::LaneRing ring(multiplier, bits);
    for (size_t lane = 0; lane < multiplier.lanes; ++lane) ring.Put(number->data(), lane, value);
    return number;
  };
  const auto p = spread(modulus.limbs), fold = spread(modulus.fold);
  const auto inverse = spread(std::array{NegatedInverse(modulus.limbs[0])});
  const auto a = spread(ToLimbs(given.a)), b = spread(ToLimbs(given.b)), x = spread({});
  const auto work = std::make_shared<SecretVector<uint64_t>>(multiplier.work_numbers * words);
  const auto moduli = [=] {
    return cpu::LaneModuli{p->data(), fold->data(), inverse->data(), digits, work->data()};
  };
  const auto multiply = [=] { multiplier.multiply(x->data(), x->data(), b->data(), moduli()); };
  const auto square = [=] { multiplier.square(x->data(), x->data(), moduli()); };
  const auto is_right = [=] {
    *x = *a;
    multiply();
    square();
    cpu::LaneRing ring(multiplier, bits);
    ring.SetModulus(0, modulus);
    return given.Reduces(FromWords(ring.Get(x->data(), 0)), given.a * given.a * given.b * given.b,
                         3 * digits * multiplier.digit_bits);
  };
  return {
      std::move(name), multiplier.lanes, {nullptr, nullptr, nullptr, multiply, square}, is_right};
}

}  // namespace

std::vector<Method> ListMethods(KeySize size) {
  const Operands given(size);
  std::vector<Method> all = {
      OnLimbs("gmp", kGmp, given),
      OnLimbs("comba-delayed-carry", cpu::kCombaMultiplier, given),
      OnLimbs("comba-plain", cpu::kPlainCombaMultiplier, given),
      OnLimbs("interleaved-two-lanes", cpu::kInterleavedMultiplier, given),
      OnLimbs("interleaved-one-lane", cpu::kInterleavedTwinMultiplier, given),
      OnLimbs("cascade", cpu::kCascadeMultiplier, given),
      OnLimbs("cascade-schoolbook", cpu::kCascadeSchoolbookMultiplier, given),
      OnLimbs("cascade-karatsuba", cpu::kCascadeKaratsubaMultiplier, given)};
#ifdef __x86_64__
  const cpu::Features& features = cpu::HostFeatures();
  if (features.adx) {
    all.push_back(OnLimbs("mulx", cpu::kMulxMultiplier, given));
    all.push_back(OnLimbs("mulx-schoolbook", cpu::kMulxSchoolbookMultiplier, given));
    all.push_back(OnLimbs("mulx-karatsuba", cpu::kMulxKaratsubaMultiplier, given));
  }
  if (features.avx2) {
    all.push_back(OnField("rns-kawamura", cpu::NewKawamuraField(given.p, size), given));
    all.push_back(OnField("rns-jeljeli", cpu::NewJeljeliField(given.p, size), given));
    all.push_back(OnLanes("avx2-lanes", cpu::kAvx2Lanes.wide, given));
  }
  if (features.ifma) {
    all.push_back(OnLanes("ifma-lanes", cpu::kIfmaLanes.wide, given));
    all.push_back(OnLanes("ifma-single", cpu::kIfmaSingle.narrow, given));
    all.push_back(OnLanes("ifma-pair", cpu::kIfmaSingle.wide, given));
  }
#endif
  return all;
}

}  // namespace rnsign::bench
