#include "pki/issue/output.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>

#include "core/file.h"
#include "core/text.h"

namespace rnsign::issue {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIndexFormat = "%07d-";

bool IsThere(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

class StreamOutput final : public Output {
 public:
  explicit StreamOutput(fs::path path) : path_(std::move(path)) {}

  bool was_empty() const override { return old_bytes_ == 0; }
  std::string Where(const std::string& /*file*/) const override {
    return absl::StrCat(Quote(path_.native()), " at byte ", offset_);
  }

  absl::StatusOr<std::optional<std::string>> Peek(const std::string& /*file*/,
                                                  size_t bytes) override {
    if (offset_ >= old_bytes_) return std::nullopt;
    return file_->ReadAt(offset_, bytes);
  }
  void Pass(size_t bytes) override { offset_ += bytes; }

  absl::StatusOr<std::map<size_t, std::string>> FilesAfter(size_t /*last*/) const override {
    return std::map<size_t, std::string>();
  }

  absl::Status Create() override {
    if (file_) return absl::OkStatus();
    RNSIGN_TRY(Open());
    return was_empty() ? absl::OkStatus() : Invalid(file_->name(), " was just made by another job");
  }

  absl::Status Open() {
    RNSIGN_ASSIGN(File file, File::OpenToAppend(path_));
    RNSIGN_TRY(file_.emplace(std::move(file)).Lock());
    RNSIGN_ASSIGN(old_bytes_, file_->Size());
    return absl::OkStatus();
  }

  absl::Status Mend(const std::string& file, std::string_view record, size_t kept) override {
    old_bytes_ = offset_ += kept;
    RNSIGN_TRY(file_->Truncate(offset_));
    return Add(file, record.substr(kept));
  }

  absl::Status Add(const std::string& /*file*/, std::string_view record) override {
    unwritten_.append(record);
    offset_ += record.size();
    return absl::OkStatus();
  }

  absl::Status Flush() override { return file_->Write(AsBytes(std::exchange(unwritten_, {}))); }
  absl::Status Sync() override { return file_->Sync(); }

 private:
  fs::path path_;
  std::optional<File> file_;
  size_t old_bytes_ = 0;
  size_t offset_ = 0;
  std::string unwritten_;
};

class FolderOutput final : public Output {
 public:
  FolderOutput(fs::path path, fs::path manifest, bool is_numbered)
      : path_(std::move(path)), manifest_(std::move(manifest)), is_numbered_(is_numbered) {}

  bool was_empty() const override { return was_empty_; }
  std::string Where(const std::string& file) const override {
    return Quote((path_ / file).native());
  }

  absl::StatusOr<std::optional<std::string>> Peek(const std::string& file, size_t bytes) override {
    if (was_empty_ || file.empty() || !IsThere(path_ / file)) return std::nullopt;
    RNSIGN_ASSIGN(const File found, File::OpenToRead(path_ / file));
    return found.ReadAt(0, bytes);
  }
  void Pass(size_t /*bytes*/) override {}

  absl::StatusOr<std::map<size_t, std::string>> FilesAfter(size_t last) const override {
    std::map<size_t, std::string> files;
    if (was_empty_ || !is_numbered_) return files;
    RNSIGN_ASSIGN(const std::vector<std::string> names, VisibleNames(path_));
    for (const std::string& name : names) {
      size_t index = 0;
      if (absl::SimpleAtoi(name.substr(0, name.find('-')), &index) && index > last &&
          name.starts_with(absl::StrFormat(kIndexFormat, index)) && name.ends_with(".pem"))
        files.emplace(index, name);
    }
    return files;
  }

  absl::Status Create() override {
    std::error_code error;
    if (!folder_) {
      fs::create_directories(path_, error);
      if (error)
        return absl::ErrnoToStatus(error.value(), "cannot create " + Quote(path_.native()));
      RNSIGN_TRY(Open());
      if (!was_empty_) return Invalid(folder_->name(), " was just made by another job");
    }
    fs::remove(draft_, error);
    return absl::OkStatus();
  }

  absl::Status Open() {
    RNSIGN_ASSIGN(File folder, File::OpenToRead(path_));
    RNSIGN_TRY(folder_.emplace(std::move(folder)).Lock());
    RNSIGN_ASSIGN(const std::vector<std::string> names, VisibleNames(path_));
    std::error_code ignored;
    was_empty_ = names.empty() ||
                 (names.size() == 1 && fs::equivalent(path_ / names[0], manifest_, ignored));
    return absl::OkStatus();
  }

  absl::Status Mend(const std::string& file, std::string_view record, size_t /*kept*/) override {
    return ReplaceFile(path_ / file, AsBytes(record));
  }
  absl::Status Add(const std::string& file, std::string_view record) override {
    return PublishFile(path_ / file, draft_, AsBytes(record));
  }

  absl::Status Flush() override { return absl::OkStatus(); }
  absl::Status Sync() override { return folder_->SyncFileSystem(); }

 private:
  fs::path path_, manifest_;
  bool is_numbered_;
  fs::path draft_ = path_ / ".rnsign-draft";
  std::optional<File> folder_;
  bool was_empty_ = true;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Output>> Output::OpenFile(const fs::path& path) {
  auto output = std::make_unique<StreamOutput>(path);
  if (std::error_code ignored;
      path == "-" || (IsThere(path) && !fs::is_regular_file(path, ignored))) {
    return Invalid("the output ", Quote(path.native()),
                   " must be a regular file, so that the job can be resumed");
  }
  if (IsThere(path)) RNSIGN_TRY(output->Open());
  return output;
}

absl::StatusOr<std::unique_ptr<Output>> Output::OpenFolder(const fs::path& path,
                                                           const fs::path& manifest,
                                                           bool is_numbered) {
  auto output = std::make_unique<FolderOutput>(path, manifest, is_numbered);
  if (std::error_code ignored; IsThere(path) && !fs::is_directory(path, ignored))
    return Invalid("the output ", Quote(path.native()), " is not a folder");
  if (IsThere(path)) RNSIGN_TRY(output->Open());
  return output;
}

std::string FileNameFor(size_t index, std::string_view name) {
  constexpr size_t kMaxBytes = 100;
  std::string safe(name.substr(0, kMaxBytes));
  for (char& c : safe) c = absl::ascii_isalnum(c) || c == '.' || c == '-' ? c : '_';
  return absl::StrFormat(kIndexFormat, index) + safe + ".pem";
}

}  // namespace rnsign::issue
