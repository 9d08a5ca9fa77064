package client

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"rnsign.invalid/rnsign"
)

// A folder holds a server's files. It starts with first as version 1 of the key "k".
type folder string

func newFolder(t testing.TB) folder {
	f := folder(t.TempDir())
	f.putKey("keys/k/1.pem", first)
	return f
}

func (f folder) path(name string) string { return filepath.Join(string(f), name) }
func (f folder) read(name string) []byte { return must(os.ReadFile(f.path(name))) }

func (f folder) put(name string, contents []byte) {
	must(0, os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	must(0, os.WriteFile(f.path("draft"), contents, 0o600))
	must(0, os.Rename(f.path("draft"), f.path(name)))
}

func (f folder) putKey(name string, key crypto.Signer) {
	f.put(name, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
}

func (f folder) putCertificates(name string, chain ...*x509.Certificate) {
	var text []byte
	for _, certificate := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})...)
	}
	f.put(name, text)
}

func (f folder) rnsign(t testing.TB, arguments ...string) {
	t.Helper()
	command := exec.Command("rnsign", arguments...)
	command.Dir = string(f)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

type daemon struct {
	t       testing.TB
	command *exec.Cmd
	logFile string
	address string
}

func (f folder) serve(t testing.TB, configuration string) *daemon {
	return f.serveAt(t, "127.0.0.1:0", configuration)
}

func (f folder) serveAt(t testing.TB, address, configuration string) *daemon {
	f.put("rnsignd.toml", []byte("key_folder = \"keys\"\n"+configuration))
	log := must(os.CreateTemp(string(f), "log"))
	defer log.Close()
	d := &daemon{t: t, logFile: log.Name()}
	d.command = exec.Command("rnsignd", "--config", "rnsignd.toml", "--listen", address)
	d.command.Dir, d.command.Stderr = string(f), log
	d.command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	succeeds(t, d.command.Start())
	t.Cleanup(func() {
		if d.kill(); t.Failed() {
			t.Log(d.log())
		}
	})
	listening := regexp.MustCompile(`listening on ([^\s"]+)[\s"]`)
	until(t, func() bool { return listening.MatchString(d.log()) })
	d.address = listening.FindStringSubmatch(d.log())[1]
	return d
}

func (d *daemon) log() string { return string(must(os.ReadFile(d.logFile))) }

func (d *daemon) connect() *rnsign.Client { return connect(d.t, rnsign.Config{Address: d.address}) }

func (d *daemon) reload() {
	before := len(d.log())
	succeeds(d.t, d.command.Process.Signal(syscall.SIGHUP))
	reloaded := regexp.MustCompile(`reloaded("|\n)`)
	until(d.t, func() bool { return reloaded.MatchString(d.log()[before:]) })
}

func (d *daemon) kill() {
	d.command.Process.Kill()
	d.command.Wait()
}

func addressesOf(daemons ...*daemon) string {
	var addresses []string
	for _, d := range daemons {
		addresses = append(addresses, d.address)
	}
	return strings.Join(addresses, ",")
}

// An authority issues certificates.
type authority struct {
	key         crypto.Signer
	certificate *x509.Certificate
}

func ecKey() crypto.Signer { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		DNSNames:    []string{name + ".test"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-2 * time.Hour),
		NotAfter:    time.Now().Add(time.Hour),
	}
}

func newAuthority(name string, key crypto.Signer) authority {
	root := template(name)
	root.IsCA, root.BasicConstraintsValid, root.KeyUsage = true, true, x509.KeyUsageCertSign
	return authority{key, authority{key, root}.issue(root, key.Public())}
}

func (a authority) issue(template *x509.Certificate, public crypto.PublicKey) *x509.Certificate {
	return must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, a.certificate, public, a.key))))
}

// issueFiles writes NAME.crt and NAME.key.
func (a authority) issueFiles(f folder, name string, template *x509.Certificate) {
	key := ecKey()
	f.putKey(name+".key", key)
	f.putCertificates(name+".crt", a.issue(template, key.Public()))
}
