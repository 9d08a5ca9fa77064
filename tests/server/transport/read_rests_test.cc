#include "server/transport/read_rests.h"

#include "tests/support/helpers.h"

namespace rnsign::testing {
namespace {

using namespace std::chrono_literals;
using server::ReadRests;

TEST_CASE("A rest ends by the retry hint, and later refusals do not prolong it", "[server]") {
  const Time start(1h);
  ReadRests rests;
  CHECK(rests.end() < start);
  rests.NoteRefusal(start, 3ms);
  rests.NoteRefusal(start + 2ms, 1s);
  CHECK(rests.end() == After(start, 3ms));
  rests.NoteRefusal(start + 4ms, 1s);
  CHECK(rests.end() == After(start + 4ms, ReadRests::kLongestRest));
}

TEST_CASE("A connection that has had an urgent call lately does not rest", "[server]") {
  const Time start(1h);
  ReadRests rests;
  rests.NoteRefusal(start, 1s);
  rests.NoteUrgentCall(start);
  CHECK(rests.end() < start);
  rests.NoteRefusal(start + 59s, 1s);
  CHECK(rests.end() < start);
  rests.NoteRefusal(start + 61s, 1s);
  CHECK(rests.end() > start + 61s);
}

}  // namespace
}  // namespace rnsign::testing
