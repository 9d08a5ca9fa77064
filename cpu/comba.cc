// Comba's multiplication with delayed carry (Brumnik et al., Algorithm 2), and a Montgomery
// reduction that runs by columns in the same way.
#include "cpu/multiplier.h"

namespace rnsign::cpu {
namespace {

// The sum of one column. The low and the high halves of its products gather apart, each with room
// to spare, so a carry moves between them once a column and not once a product.
class DelayedColumn {
 public:
  void Add(Limb value) { low_ += value; }

  void AddProduct(Limb a, Limb b) {
    const DoubleLimb product = DoubleLimb{a} * b;
    low_ += Low(product);
    high_ += High(product);
  }

  void AddTwice(const DelayedColumn& other) {
    low_ += 2 * other.low_;
    high_ += 2 * other.high_;
  }

  Limb lowest() const { return Low(low_); }

  // Returns this column's limb, and carries the rest into the next.
  Limb Advance() {
    const Limb limb = lowest();
    low_ = high_ + High(low_);
    high_ = 0;
    return limb;
  }

 private:
  DoubleLimb low_ = 0;
  DoubleLimb high_ = 0;
};

// Plain Comba, their Algorithm 1: three limbs, with a carry through them after each product. It is
// only for comparison, because nothing stops a compiler from branching on that carry.
class PlainColumn {
 public:
  void Add(DoubleLimb value) { top_ += __builtin_add_overflow(sum_, value, &sum_); }
  void AddProduct(Limb a, Limb b) { Add(DoubleLimb{a} * b); }

  void AddTwice(const PlainColumn& other) {
    Add(other.sum_);
    Add(other.sum_);
    top_ += 2 * other.top_;
  }

  Limb lowest() const { return Low(sum_); }

  Limb Advance() {
    const Limb limb = lowest();
    sum_ = DoubleLimb{top_} << kLimbBits | High(sum_);
    top_ = 0;
    return limb;
  }

 private:
  DoubleLimb sum_ = 0;
  Limb top_ = 0;
};

// The lowest i for which column k has a product a[i] b[k - i].
size_t FirstRow(size_t k, size_t n) { return k < n ? 0 : k - n + 1; }

template <class Column>
void Reduce(Limb* r, Limb* t, const ModulusView& m) {
  const size_t n = m.size;
  Limbs q;
  Column column;
  for (size_t k = 0; k < 2 * n; ++k) {
    column.Add(t[k]);
    for (size_t i = FirstRow(k, n); i < std::min(k, n); ++i)
      column.AddProduct(q[i], m.limbs[k - i]);
    if (k < n) {
      q[k] = column.lowest() * m.negated_inverse;
      column.AddProduct(q[k], m.limbs[0]);
      column.Advance();  // Zero, by the choice of q.
    } else {
      r[k - n] = column.Advance();
    }
  }
  Subtract(r, r, m.limbs, n, MaskFromBit(column.lowest()));
}

template <class Column>
void Product(Limb* t, const Limb* a, const Limb* b, size_t n) {
  Column column;
  for (size_t k = 0; k < 2 * n; ++k) {
    for (size_t i = FirstRow(k, n); i < std::min(k + 1, n); ++i) column.AddProduct(a[i], b[k - i]);
    t[k] = column.Advance();
  }
}

template <class Column>
void Square(Limb* t, const Limb* a, size_t n) {
  Column column;
  for (size_t k = 0; k < 2 * n; ++k) {
    Column off_diagonal;
    for (size_t i = FirstRow(k, n); 2 * i < k; ++i) off_diagonal.AddProduct(a[i], a[k - i]);
    column.AddTwice(off_diagonal);
    if (k % 2 == 0) column.AddProduct(a[k / 2], a[k / 2]);
    t[k] = column.Advance();
  }
}

template <class Column>
constexpr Multiplier kComba = Separated<Product<Column>, Square<Column>, Reduce<Column>>(1);

}  // namespace

const Multiplier kCombaMultiplier = kComba<DelayedColumn>;
const Multiplier kPlainCombaMultiplier = kComba<PlainColumn>;

}  // namespace rnsign::cpu
