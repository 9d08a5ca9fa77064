// Verifies certificates with Java's PKIX validator, from the same lines as verify.go. Java applies
// neither a root's constraints nor any CA's purposes.

import java.io.FileInputStream;
import java.security.cert.CertPathValidator;
import java.security.cert.CertificateFactory;
import java.security.cert.PKIXParameters;
import java.security.cert.TrustAnchor;
import java.security.cert.X509Certificate;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.Set;

public class Verify {
  static void verify(String leafFile, String chainFile) throws Exception {
    CertificateFactory factory = CertificateFactory.getInstance("X.509");
    List<X509Certificate> path = new ArrayList<>();
    try (var leaf = new FileInputStream(leafFile);
        var chain = new FileInputStream(chainFile)) {
      path.add((X509Certificate) factory.generateCertificate(leaf));
      factory.generateCertificates(chain).forEach(link -> path.add((X509Certificate) link));
    }
    // Java passes over a non-critical extension that it cannot read, unless it is asked for it.
    path.get(0).getSubjectAlternativeNames();
    var options = new PKIXParameters(Set.of(new TrustAnchor(path.remove(path.size() - 1), null)));
    options.setRevocationEnabled(false);
    CertPathValidator.getInstance("PKIX").validate(factory.generateCertPath(path), options);
  }

  public static void main(String[] arguments) {
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
      String[] words = lines.nextLine().split(" ");
      try {
        verify(words[0], words[1]);
        System.out.println("ok");
      } catch (Exception complaint) {
        System.out.println(complaint.toString().replace('\n', ' '));
      }
    }
  }
}
