// TlsServer CONFIG: puts SunPKCS11 ahead of Java's own providers, prints a port on loopback, and says
// hello to each TLS client there with the token's one key.
import java.net.InetAddress;
import java.security.KeyStore;
import java.security.Security;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;

class TlsServer {
  public static void main(String[] arguments) throws Exception {
    var provider = Security.getProvider("SunPKCS11").configure(arguments[0]);
    Security.insertProviderAt(provider, 1);
    var token = KeyStore.getInstance("PKCS11", provider);
    token.load(null, null);
    var keys = KeyManagerFactory.getInstance("PKIX");
    keys.init(token, null);
    var context = SSLContext.getInstance("TLS");
    context.init(keys.getKeyManagers(), null, null);
    var server = context.getServerSocketFactory().createServerSocket(0, 0, InetAddress.getLoopbackAddress());
    System.out.println(server.getLocalPort());
    while (true) {
      try (var client = server.accept()) {
        client.getOutputStream().write("hello".getBytes());
      }
    }
  }
}
