#include "pki/issue/sources.h"

#include <absl/strings/match.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "core/keys/armor.h"
#include "core/log.h"
#include "core/text.h"

namespace rnsign::issue {
namespace {

namespace fs = std::filesystem;

constexpr size_t kPartBytes = size_t{256} << 10;
constexpr size_t kMaxSpoolBytes = size_t{16} << 30;
constexpr int kMaxFolderDepth = 32;

size_t EndOfWholeDer(std::string_view bytes) {
  size_t end = 0;
  for (ByteView rest = AsBytes(bytes); LooksLikeDer(rest) && *DeclaredLength(rest) < rest.size();) {
    end += *DeclaredLength(rest);
    rest = AsBytes(bytes).subspan(end);
  }
  return end;
}

// Before the last block or, in a long stretch with none, after the last word.
size_t EndOfWholeText(std::string_view text) {
  constexpr size_t kLongestWord = size_t{128} << 10;
  if (const size_t end = StartOfLastBlock(text); end != 0) return end;
  const size_t end = text.find_last_of(" \t\r\n,;\"") + 1;
  return text.size() - end <= kLongestWord ? end : 0;
}

bool IsNamedLikeRequest(const fs::path& path) {
  return std::ranges::any_of(
      std::array{".csr", ".req", ".p10", ".pem", ".crt", ".der"},
      [&](const char* suffix) { return absl::EndsWithIgnoreCase(path.native(), suffix); });
}

// Whether it, or any file under it, is named like a request.
bool MayHoldRequests(const fs::path& path) {
  std::error_code error;
  fs::recursive_directory_iterator it(path, fs::directory_options::skip_permission_denied, error);
  for (; !error && it != fs::end(it); it.increment(error)) {
    if (IsNamedLikeRequest(it->path())) return true;
  }
  return IsNamedLikeRequest(path);
}

}  // namespace

bool IsPipe(const std::string& path) {
  std::error_code ignored;
  return path == "-" || fs::is_fifo(path, ignored);
}

absl::StatusOr<File> Spool(const std::string& path, const fs::path& folder) {
  RNSIGN_ASSIGN(File input, path == "-" ? File::StandardInput() : File::OpenToRead(path));
  RNSIGN_ASSIGN(File spool, File::Temporary(folder));
  std::vector<uint8_t> buffer(kPartBytes);
  for (size_t total = 0; total <= kMaxSpoolBytes;) {
    RNSIGN_ASSIGN(const ByteView chunk, input.Read(buffer));
    if (chunk.empty()) return spool;
    RNSIGN_TRY(spool.Write(chunk));
    total += chunk.size();
  }
  return Invalid(input.name(), " gives more than the limit of 16 GiB; put it in a file");
}

class Sources::Lister {
 public:
  Lister(const std::vector<fs::path>& ours, std::deque<Source>& sources) : sources_(sources) {
    for (const fs::path& path : ours) {
      if (struct stat facts{}; stat(path.c_str(), &facts) == 0)
        ours_.emplace(facts.st_dev, facts.st_ino);
    }
  }

  absl::Status AddNamed(const std::string& path, const fs::path& spool_folder) {
    if (!IsPipe(path)) return Add(path, 0);
    RNSIGN_ASSIGN(File spool, Spool(path, spool_folder));
    sources_.push_back({.name = path, .spool = std::make_shared<File>(std::move(spool))});
    return absl::OkStatus();
  }

 private:
  using Identity = std::pair<dev_t, ino_t>;

  // What cannot be opened is reported when its turn comes.
  absl::Status Add(std::string path, int depth) {
    struct stat facts{};
    const bool found = stat(path.c_str(), &facts) == 0;
    const Identity identity(facts.st_dev, facts.st_ino);
    if (found && ours_.contains(identity)) return absl::OkStatus();
    if (found && S_ISDIR(facts.st_mode))
      return folders_.insert(identity).second ? AddFolder(path, depth) : absl::OkStatus();
    const bool is_special = found && !S_ISREG(facts.st_mode);
    sources_.push_back(
        {std::move(path), is_special ? Invalid("it is not a regular file") : absl::OkStatus()});
    return absl::OkStatus();
  }

  absl::Status AddFolder(const fs::path& folder, int depth) {
    if (depth == kMaxFolderDepth)
      return Invalid(Quote(folder.native()), " is more than ", kMaxFolderDepth, " folders deep");
    RNSIGN_ASSIGN(const std::vector<std::string> names, VisibleNames(folder));
    WarnOfHiddenRequests(folder);
    for (const std::string& name : names) RNSIGN_TRY(Add(folder / name, depth + 1));
    return absl::OkStatus();
  }

  // What editors, macOS and Kubernetes hide beside real files is not worth a word.
  void WarnOfHiddenRequests(const fs::path& folder) const {
    std::error_code error;
    for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
      const std::string name = it->path().filename();
      if (!name.starts_with('.') || name.starts_with("._") || name.starts_with("..")) continue;
      if (struct stat facts{};
          stat(it->path().c_str(), &facts) == 0 && ours_.contains({facts.st_dev, facts.st_ino}))
        continue;
      if (MayHoldRequests(it->path()))
        Log(Severity::kWarning, Quote(it->path().native()), " is hidden, and is not read");
    }
  }

  std::deque<Source>& sources_;
  std::set<Identity> ours_, folders_;
};

absl::StatusOr<Sources> Sources::Open(const std::vector<std::string>& paths,
                                      const std::vector<fs::path>& ours,
                                      const fs::path& spool_folder) {
  Sources sources;
  Lister lister(ours, sources.sources_);
  for (const std::string& path : paths) RNSIGN_TRY(lister.AddNamed(path, spool_folder));
  if (sources.sources_.empty())
    return Invalid("there are no files to read, apart from the job's own output");
  while (sources.next_ < sources.sources_.size())
    sources.NextPart(sources.checkpoints_.emplace_back());
  sources.total_bytes_ = sources.bytes_read_;
  sources.fingerprint_ = absl::BytesToHexString(AsText(sources.hasher_.Finish()));
  sources.Rewind();
  return sources;
}

void Sources::Rewind() { next_ = parts_read_ = bytes_read_ = 0; }

absl::StatusOr<std::vector<Part>> Sources::Next() {
  std::vector<Part> parts;
  for (const size_t start = bytes_read_; next_ < sources_.size() &&
                                         parts.size() < kMaxPartsAtOnce &&
                                         (parts.empty() || bytes_read_ - start < kPartBytes / 2);) {
    Checkpoint checkpoint{};
    Part part = NextPart(checkpoint);
    if (checkpoint != checkpoints_.at(parts_read_++)) {
      return absl::FailedPreconditionError(
          absl::StrCat("the input ", Quote(part.source), " changed while the job ran, and nothing ",
                       "that changed was signed. Restore it, and run the same command again"));
    }
    if (part.starts_source || !part.bytes.ok() || !part.bytes->empty())
      parts.push_back(std::move(part));
  }
  return parts;
}

Part Sources::NextPart(Checkpoint& checkpoint) {
  const Source& source = sources_[next_];
  Part part{.source = source.name,
            .is_pipe = source.spool != nullptr,
            .lines_before = cursor_.lines,
            .bytes = ReadPart(source)};
  part.fraction_read = static_cast<double>(bytes_read_) / static_cast<double>(total_bytes_ + 1);
  const std::string state = absl::StrCat(" ", cursor_.size, part.bytes.ok() ? "" : " unreadable");
  std::ranges::copy(Hasher(cursor_.hasher).Update(AsBytes(state)).Finish(), checkpoint.begin());
  cursor_.is_first = false;
  const bool is_last = !part.bytes.ok() || cursor_.offset == cursor_.size;
  if (is_last || !part.bytes->empty()) part.starts_source = !std::exchange(cursor_.has_given, true);
  if (is_last) {
    hasher_.Update(part.bytes.ok() ? cursor_.hasher.Finish() : AsBytes("unreadable"));
    cursor_ = {};
    ++next_;
  }
  return part;
}

absl::StatusOr<std::string> Sources::ReadPart(const Source& source) {
  if (cursor_.is_first) {
    RNSIGN_TRY(source.problem);
    cursor_.file = source.spool;
    if (!cursor_.file) {
      RNSIGN_ASSIGN(File file, File::OpenToRead(source.name));
      cursor_.file = std::make_shared<File>(std::move(file));
    }
    RNSIGN_ASSIGN(cursor_.size, cursor_.file->Size());
  }
  const size_t wanted = std::min(kPartBytes, cursor_.size - cursor_.offset);
  RNSIGN_ASSIGN(std::string fresh, cursor_.file->ReadAt(cursor_.offset, wanted));
  if (fresh.size() < wanted) return Invalid("it shrank while it was being read");
  cursor_.hasher.Update(AsBytes(fresh));
  cursor_.offset += wanted;
  bytes_read_ += wanted;
  if (cursor_.is_first && cursor_.offset == cursor_.size) return fresh;

  std::string bytes = std::exchange(cursor_.held, {}) + fresh;
  const bool follows_der = !cursor_.is_first && !cursor_.is_text;
  const bool is_last = cursor_.offset == cursor_.size;
  cursor_.is_text |= !LooksLikeDer(AsBytes(bytes));
  if (cursor_.is_text) std::erase(bytes, '\0');  // Of UTF-16, that leaves the ASCII.
  // Where nothing ends there is no request of a legal size, and the part goes whole.
  const size_t end = cursor_.is_text ? EndOfWholeText(bytes) : EndOfWholeDer(bytes);
  if (end != 0 && !is_last) {
    cursor_.held = bytes.substr(end);
    bytes.resize(end);
  }
  if (!cursor_.is_text) return bytes;
  cursor_.lines += CountLines(bytes);
  if (!IsOnlyText(bytes) || follows_der || (is_last && !cursor_.has_given)) return bytes;
  // Text around blocks is dropped. A part in which no word ends is no text, and is reported once.
  if (end != 0 || is_last || std::exchange(cursor_.has_junk, true)) return "";
  return bytes.empty() ? fresh : bytes;
}

}  // namespace rnsign::issue
