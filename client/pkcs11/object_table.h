// Every object that this process has seen, by handle. None is ever removed or changed, so a handle
// means one version of one key for good: across rotations, restarts, `fork` and `C_Finalize`.
#pragma once

#include <boost/intrusive/set.hpp>

#include "client/pkcs11/c_library.h"
#include "client/pkcs11/object.h"

namespace rnsign::pkcs11 {

struct Found {
  std::unique_ptr<CK_OBJECT_HANDLE[], Free> memory;
  std::span<CK_OBJECT_HANDLE> handles;
};

class ObjectTable {
 public:
  using ListingId = std::array<char, 32>;

  ~ObjectTable();

  const ListingId& listing_id() const { return listing_id_; }
  // Takes the answer to a `ListRequest`. After an error, the listing before it still stands.
  CK_RV Update(std::string_view answer);

  // Null if there is none. An object outlives the lock under which it was found.
  const Object* Find(CK_OBJECT_HANDLE handle) const;

  // Searches the latest listing or, if an ID is wanted, the latest that had it. A program that has
  // read a certificate so finds its key, even if a rotation has come between.
  CK_RV Search(std::span<const CK_ATTRIBUTE> wanted, Found& found) const;
  // Whether that asks by its ID for a key that `Search` finds, so that the agent need not be asked.
  bool IsKnownKey(std::span<const CK_ATTRIBUTE> wanted) const;

 private:
  template <class Tag>
  using Hook = boost::intrusive::set_base_hook<boost::intrusive::tag<Tag>>;
  struct ByHandle;
  struct ByRecord;

  // Its record's bytes follow it in memory.
  struct Entry : Hook<ByHandle>, Hook<ByRecord> {
    bool Matches(size_t listing, std::span<const CK_ATTRIBUTE> wanted) const {
      return listing != 0 && last_listed == listing && object.Matches(wanted);
    }

    CK_OBJECT_HANDLE handle = CK_INVALID_HANDLE;
    std::string_view record;
    Object object;
    size_t last_listed = 0;  // The number of that listing.
  };

  struct ByHandle {
    using type = CK_OBJECT_HANDLE;
    type operator()(const Entry& entry) const { return entry.handle; }
  };
  struct ByRecord {
    using type = std::string_view;
    type operator()(const Entry& entry) const { return entry.record; }
  };
  template <class Key>
  using Index = boost::intrusive::set<Entry, boost::intrusive::base_hook<Hook<Key>>,
                                      boost::intrusive::key_of_value<Key>>;

  CK_RV Add(std::string_view record);
  // The number of the listing that `Search` uses. 0 is none's.
  size_t ListingFor(std::span<const CK_ATTRIBUTE> wanted) const;

  Index<ByHandle> by_handle_;
  Index<ByRecord> by_record_;
  size_t listings_ = 0;
  ListingId listing_id_{};
};

}  // namespace rnsign::pkcs11
