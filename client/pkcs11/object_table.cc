#include "client/pkcs11/object_table.h"

namespace rnsign::pkcs11 {
namespace {

const CK_ATTRIBUTE* FindId(std::span<const CK_ATTRIBUTE> wanted) {
  const auto id = std::ranges::find_if(wanted, [](const CK_ATTRIBUTE& attribute) {
    return attribute.type == CKA_ID || attribute.type == CKA_UNIQUE_ID;
  });
  return id == wanted.end() ? nullptr : &*id;
}

}  // namespace

ObjectTable::~ObjectTable() {
  by_record_.clear();
  by_handle_.clear_and_dispose(Destroy<Entry>);
}

CK_RV ObjectTable::Update(std::string_view answer) {
  if (answer.empty()) return CKR_OK;
  std::string_view id, record;
  if (!Read(answer, id) || id.size() != listing_id_.size()) return CKR_DEVICE_ERROR;
  // All that can fail comes first.
  for (std::string_view rest = answer; !rest.empty();) {
    if (!Read(rest, record)) return CKR_DEVICE_ERROR;
    if (by_record_.count(record) == 0) RNSIGN_CK_TRY(Add(record));
  }
  ++listings_;
  while (Read(answer, record)) by_record_.find(record)->last_listed = listings_;
  std::ranges::copy(id, listing_id_.begin());
  return CKR_OK;
}

CK_RV ObjectTable::Add(std::string_view record) {
  auto* entry = Create<Entry>(record.size());
  if (entry == nullptr) return CKR_HOST_MEMORY;
  char* copy = reinterpret_cast<char*>(entry + 1);
  std::ranges::copy(record, copy);
  entry->record = record = {copy, record.size()};

  ObjectRecord fields;
  if (!Read(record, fields)) {  // A later agent may add fields at the end.
    Destroy(entry);
    return CKR_DEVICE_ERROR;
  }
  entry->object = Object(fields);
  entry->handle = by_handle_.size() + 1;
  by_handle_.push_back(*entry);
  by_record_.insert(*entry);
  return CKR_OK;
}

const Object* ObjectTable::Find(CK_OBJECT_HANDLE handle) const {
  const auto entry = by_handle_.find(handle);
  return entry == by_handle_.end() ? nullptr : &entry->object;
}

size_t ObjectTable::ListingFor(std::span<const CK_ATTRIBUTE> wanted) const {
  const CK_ATTRIBUTE* id = FindId(wanted);
  if (id == nullptr) return listings_;
  size_t latest = 0;
  for (const Entry& entry : by_handle_) {
    if (entry.object.Matches({id, 1})) latest = std::max(latest, entry.last_listed);
  }
  return latest;
}

CK_RV ObjectTable::Search(std::span<const CK_ATTRIBUTE> wanted, Found& found) const {
  found.memory = Allocate<CK_OBJECT_HANDLE>(by_handle_.size());
  if (!found.memory) return CKR_HOST_MEMORY;
  const size_t listing = ListingFor(wanted);
  size_t count = 0;
  for (const Entry& entry : by_handle_) {
    if (entry.Matches(listing, wanted)) found.memory[count++] = entry.handle;
  }
  found.handles = {found.memory.get(), count};
  return CKR_OK;
}

bool ObjectTable::IsKnownKey(std::span<const CK_ATTRIBUTE> wanted) const {
  if (FindId(wanted) == nullptr || std::ranges::count(wanted, CKA_CLASS, &CK_ATTRIBUTE::type) == 0)
    return false;
  const size_t listing = ListingFor(wanted);
  return std::ranges::any_of(by_handle_, [&](const Entry& entry) {
    return entry.Matches(listing, wanted) && entry.object.is_key();
  });
}

}  // namespace rnsign::pkcs11
