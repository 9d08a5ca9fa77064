// Where OpenSSL looks for its own files.
#pragma once

namespace rnsign {

// OpenSSL has the folders of its installation compiled in. Unless it is the system's own, those are
// folders of the machine that built rnsign, and here anyone might own them. This makes it read no
// configuration, and look for modules beside its library. OPENSSL_CONF, OPENSSL_MODULES and
// OPENSSL_ENGINES still decide when they are set.
// Needs: no other thread yet, and no use of OpenSSL but `HardenProcess`.
void ForgetOpenSslBuildPaths();

}  // namespace rnsign
