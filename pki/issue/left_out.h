// Tells of what a request, or a certificate that is renewed, has and its new certificate lacks.
#pragma once

#include "pki/issue/draft.h"
#include "pki/issue/terms.h"

namespace rnsign::issue {

void ReportLeftOut(const Terms& terms, const x509::Claims& claims, const Draft& draft,
                   const Findings& findings);

}  // namespace rnsign::issue
