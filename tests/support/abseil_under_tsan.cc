// Under ThreadSanitizer, Abseil's header leaves this function to the library. A library that was
// built without it has only the inline one, which is as empty.
#include <absl/synchronization/mutex.h>

void absl::Mutex::Dtor() {}
