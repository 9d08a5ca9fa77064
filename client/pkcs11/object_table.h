// Every object that this process has seen, by handle. None is ever removed or changed, so a handle
// means one version of one key for good: across rotations, restarts, `fork` and `C_Finalize`.
#pragma once

#include "client/pkcs11/c_library.h"
#include "client/pkcs11/fork_safety.h"
#include "client/pkcs11/object.h"

namespace rnsign::pkcs11 {

struct Found {
  std::unique_ptr<CK_OBJECT_HANDLE[], Free> memory;
  std::span<CK_OBJECT_HANDLE> handles;
};

class ObjectTable {
 public:
  using ListingId = std::array<char, 32>;
  using Template = std::span<const CK_ATTRIBUTE>;

  const ListingId& listing_id() const { return listing_id_; }
  // Takes the answer to a `ListRequest`. After an error, the listing before it still stands.
  CK_RV Update(std::string_view answer);

  // Null if there is none. An object outlives the lock under which it was found.
  const Object* Find(CK_OBJECT_HANDLE handle) const;

  // Searches the latest listing or, if an ID is wanted, the latest that had it. A program that has
  // read a certificate so finds its key, even if a rotation has come between. An issuer's
  // certificate is found only by its subject, label or ID.
  CK_RV Search(Template wanted, Found& found) const;
  // Whether that asks by its ID for a key that `Search` finds, so that the agent need not be asked.
  bool IsKnownKey(Template wanted) const;

  // The module never does this. The table may then not be used again.
  void FreeObjects();

 private:
  // Java searches by these for every key. Those that tell objects apart best come first.
  static constexpr std::array kIndexed = {CKA_UNIQUE_ID, CKA_ID, CKA_LABEL, CKA_SUBJECT};
  static constexpr size_t kByHandle = kIndexed.size();
  static constexpr size_t kAll = kByHandle + 1;
  static constexpr size_t kBuckets = 4096;

  // Its record's bytes follow it in memory.
  struct Entry {
    CK_OBJECT_HANDLE handle = CK_INVALID_HANDLE;
    std::string_view record;
    Object object;
    size_t last_listed = 0;  // The number of that listing; 0 is none's.
    std::array<Entry*, kAll + 1> next{};
  };

  // The entries of one bucket of one index, the newest first.
  struct Chain {
    size_t index = kAll;
    size_t bucket = 0;
  };

  static Chain ChainOf(const Entry& entry, size_t index);
  // The shortest that has all matches.
  static Chain ChainFor(Template wanted);
  template <class Visit>
  void Walk(Chain chain, Visit visit) const;

  // Finds the record's entry, or adds one.
  CK_RV Intern(std::string_view record, Entry*& entry);
  // Visits what `Search` finds.
  template <class Visit>
  void ForEachMatch(Template wanted, Visit visit) const;

  std::array<std::array<Entry*, kBuckets>, kAll + 1> heads_{};
  CK_OBJECT_HANDLE last_handle_ = CK_INVALID_HANDLE;
  size_t listings_ = 0;
  ListingId listing_id_{};
};

}  // namespace rnsign::pkcs11
