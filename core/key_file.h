// The public name of the header that loads keys.
#pragma once

#include "core/keys/key_file.h"
