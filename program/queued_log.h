// A server's log. A thread of its own writes the lines, so that a full pipe holds up no other.
#pragma once

namespace rnsign {

// Call it before anything is logged, and end the process with `std::quick_exit`. While the queue is
// full, each new line pushes out the oldest, and the log later says how many were lost.
void UseQueuedLog();
// Waits for the queued lines to be written, for at most a second. `std::quick_exit` does so too.
void FlushQueuedLog();

}  // namespace rnsign
