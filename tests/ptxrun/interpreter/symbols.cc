#include "tests/ptxrun/interpreter/symbols.h"

#include "tests/ptxrun/interpreter/shared_memory.h"

namespace ptxrun {
namespace {

// Returns the offset of a variable that is put after `used` bytes.
size_t Place(size_t& used, size_t alignment, size_t bytes) {
  const size_t offset = (used + alignment - 1) / alignment * alignment;
  used = offset + bytes;
  return offset;
}

}  // namespace

Symbols::Symbols(Kernel& kernel, const Addresses& addresses)
    : kernel_(kernel), addresses_(addresses), scopes_(1) {
  for (const Variable& parameter : kernel.entry->parameters) {
    const size_t offset = Place(kernel.parameter_bytes, parameter.alignment, parameter.bytes);
    kernel.parameter_offsets.push_back(offset);
    addresses_[parameter.name] = offset;
  }
}

Slot Symbols::NewSlot(int bits) {
  const Slot slot = kernel_.slots;
  kernel_.slots += bits == 64 ? 2 : 1;
  return slot;
}

void Symbols::DeclareRegister(std::string_view name, int bits, bool numbered) {
  if (numbered) {
    scopes_.back().numbered[name] = bits;
    return;
  }
  const auto [known, added] = scoped_slots_.try_emplace({scopes_.size(), name, bits});
  if (added) known->second = NewSlot(bits);
  scopes_.back().registers[name] = {known->second, bits};
}

void Symbols::DeclareVariable(const Variable& variable) {
  const bool shared = variable.space == ".shared";
  size_t& used = shared ? kernel_.static_shared_bytes : kernel_.local_bytes;
  addresses_[variable.name] =
      (shared ? SharedMemory::kBase : 0) + Place(used, variable.alignment, variable.bytes);
}

std::optional<Register> Symbols::FindRegister(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->registers.find(name); found != scope->registers.end()) {
      return found->second;
    }
    if (const auto found = scope->numbered.find(stem); found != scope->numbered.end()) {
      return scope->registers[name] = {NewSlot(found->second), found->second};
    }
  }
  return FindSpecial(name);
}

std::optional<Register> Symbols::FindSpecial(std::string_view name) {
  using P = const ThreadPlace&;
  static const auto& kSpecials = *new std::map<std::string_view, uint32_t (*)(P, int)>{
      {"%tid", [](P place, int axis) { return place.thread[axis]; }},
      {"%ntid", [](P place, int axis) { return place.block_size[axis]; }},
      {"%ctaid", [](P place, int axis) { return place.block[axis]; }},
      {"%nctaid", [](P place, int axis) { return place.grid_size[axis]; }},
      {"%laneid", [](P place, int) { return place.index % kLanes; }},
  };
  const size_t dot = name.find('.');
  const auto found = kSpecials.find(name.substr(0, dot));
  const int axis = dot == name.npos ? 0 : name.back() - 'x';
  if (found == kSpecials.end() || axis < 0 || axis > 2) return std::nullopt;
  kernel_.specials.push_back({NewSlot(32), found->second, axis});
  return scopes_.front().registers[name] = {kernel_.specials.back().slot, 32};
}

std::optional<Slot> Symbols::FindVariable(std::string_view name, int bits) {
  if (!addresses_.contains(name)) {
    const auto found = kernel_.module->variables.find(name);
    if (found == kernel_.module->variables.end()) return std::nullopt;
    if (const Variable& variable = found->second; variable.bytes == 0) {
      dynamic_shared_alignment_ = std::max(dynamic_shared_alignment_, variable.alignment);
      dynamic_shared_uses_.push_back(kernel_.constants.size());
      return kernel_.constants.emplace_back(NewSlot(bits), bits == 64, 0).slot;
    }
    DeclareVariable(found->second);
  }
  return Constant(addresses_[name], bits);
}

Slot Symbols::Constant(uint64_t value, int bits) {
  const auto [known, added] = constants_.try_emplace({value, bits == 64});
  if (added) known->second = kernel_.constants.emplace_back(NewSlot(bits), bits == 64, value).slot;
  return known->second;
}

void Symbols::Finish() {
  const size_t offset = Place(kernel_.static_shared_bytes, dynamic_shared_alignment_, 0);
  for (const size_t use : dynamic_shared_uses_) {
    kernel_.constants[use].value = SharedMemory::kBase + offset;
  }
}

}  // namespace ptxrun
