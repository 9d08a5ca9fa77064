// How the programs set up the log.
#pragma once

#include "core/log.h"

namespace rnsign {

// Call it before any file is opened. If the program was started with a standard stream closed, the
// next file would take its place, and be written to. The stream still fails when it is used.
void ReserveStandardStreams();

// For command-line tools: warnings and errors only unless `verbose`, and no time stamps.
void UseTerseLog(std::string_view program, bool verbose);
// An object a line, with `time`, `level` and `message`.
void UseJsonLog();

// Makes gRPC's and Protobuf's warnings and errors lines of this log, as information: any peer can
// cause them, so at most one a second is kept. Call it once, from `main`.
void AdoptLibraryLogs();

}  // namespace rnsign
