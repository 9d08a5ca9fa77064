#include "client/pkcs11/object_table.h"

#include <boost/hash2/fnv1a.hpp>

namespace rnsign::pkcs11 {
namespace {

size_t HashOf(std::string_view value) {
  boost::hash2::fnv1a_32 hash;
  hash.update(value.data(), value.size());
  return hash.result();
}

// Empty if no ID is wanted.
ObjectTable::Template IdIn(ObjectTable::Template wanted) {
  const auto id = std::ranges::find_if(wanted, [](const CK_ATTRIBUTE& attribute) {
    return attribute.type == CKA_ID || attribute.type == CKA_UNIQUE_ID;
  });
  return {id, id == wanted.end() ? 0U : 1U};
}

}  // namespace

ObjectTable::Chain ObjectTable::ChainOf(const Entry& entry, size_t index) {
  if (index == kAll) return {};
  if (index == kByHandle) return {index, entry.handle % kBuckets};
  return {index, HashOf(*entry.object.Attribute(kIndexed[index])) % kBuckets};
}

ObjectTable::Chain ObjectTable::ChainFor(Template wanted) {
  for (size_t index = 0; index < kIndexed.size(); ++index) {
    const auto given = std::ranges::find(wanted, kIndexed[index], &CK_ATTRIBUTE::type);
    if (given != wanted.end())
      return {index, HashOf(View(given->pValue, given->ulValueLen)) % kBuckets};
  }
  return {};
}

template <class Visit>
void ObjectTable::Walk(Chain chain, Visit visit) const {
  for (Entry* entry = heads_[chain.index][chain.bucket]; entry != nullptr;)
    visit(*std::exchange(entry, entry->next[chain.index]));
}

CK_RV ObjectTable::Update(std::string_view answer) {
  if (answer.empty()) return CKR_OK;
  std::string_view id, record;
  if (!Read(answer, id) || id.size() != listing_id_.size()) return CKR_DEVICE_ERROR;
  // All that can fail comes first.
  Entry* entry = nullptr;
  for (std::string_view rest = answer; !rest.empty();) {
    if (!Read(rest, record)) return CKR_DEVICE_ERROR;
    RNSIGN_CK_TRY(Intern(record, entry));
  }
  // A child that is forked in the middle of this has no ID, and so is sent the listing again.
  listing_id_ = {};
  Publish(listings_, listings_ + 1);
  while (Read(answer, record) && Intern(record, entry) == CKR_OK)
    Publish(entry->last_listed, listings_);
  std::ranges::copy(id, listing_id_.begin());
  return CKR_OK;
}

CK_RV ObjectTable::Intern(std::string_view record, Entry*& entry) {
  ObjectRecord fields;
  // A later agent may add fields at the end.
  if (std::string_view bytes = record; !Read(bytes, fields)) return CKR_DEVICE_ERROR;
  entry = nullptr;
  Walk({0, HashOf(fields.unique_id) % kBuckets}, [&](Entry& known) {
    if (known.record == record) entry = &known;
  });
  if (entry != nullptr) return CKR_OK;

  entry = Create<Entry>(record.size());
  if (entry == nullptr) return CKR_HOST_MEMORY;
  char* copy = reinterpret_cast<char*>(entry + 1);
  std::ranges::copy(record, copy);
  entry->record = record = {copy, record.size()};
  std::ignore = Read(record, fields);  // The same fields, in the copy.
  entry->object = Object(fields);
  entry->handle = ++last_handle_;
  // The index that is searched above comes last, so an entry that is in it is in all.
  for (size_t index = kAll + 1; index-- > 0;) {
    Entry*& head = heads_[index][ChainOf(*entry, index).bucket];
    entry->next[index] = head;
    Publish(head, entry);
  }
  return CKR_OK;
}

const Object* ObjectTable::Find(CK_OBJECT_HANDLE handle) const {
  const Object* object = nullptr;
  Walk({kByHandle, handle % kBuckets}, [&](const Entry& entry) {
    if (entry.handle == handle) object = &entry.object;
  });
  return object;
}

template <class Visit>
void ObjectTable::ForEachMatch(Template wanted, Visit visit) const {
  size_t listing = listings_;
  if (const Template id = IdIn(wanted); !id.empty()) {
    listing = 0;
    Walk(ChainFor(id), [&](const Entry& entry) {
      if (entry.object.Matches(id)) listing = std::max(listing, entry.last_listed);
    });
  }
  if (listing == 0) return;
  const Chain chain = ChainFor(wanted);
  Walk(chain, [&](const Entry& entry) {
    // OpenSSH takes every certificate that it finds for a key of the token's.
    if (entry.object.record().kind == ObjectKind::kIssuerCertificate && chain.index == kAll) return;
    if (entry.last_listed == listing && entry.object.Matches(wanted)) visit(entry);
  });
}

CK_RV ObjectTable::Search(Template wanted, Found& found) const {
  size_t count = 0;
  ForEachMatch(wanted, [&](const Entry&) { ++count; });
  found.memory = Allocate<CK_OBJECT_HANDLE>(count);
  if (!found.memory) return CKR_HOST_MEMORY;
  found.handles = {found.memory.get(), count};
  ForEachMatch(wanted, [&](const Entry& entry) { found.handles[--count] = entry.handle; });
  return CKR_OK;
}

bool ObjectTable::IsKnownKey(Template wanted) const {
  bool is_known = false;
  if (!IdIn(wanted).empty() && std::ranges::count(wanted, CKA_CLASS, &CK_ATTRIBUTE::type) > 0)
    ForEachMatch(wanted, [&](const Entry& entry) { is_known |= entry.object.is_key(); });
  return is_known;
}

void ObjectTable::FreeObjects() {
  Walk({}, [](Entry& entry) { Destroy(&entry); });
}

}  // namespace rnsign::pkcs11
