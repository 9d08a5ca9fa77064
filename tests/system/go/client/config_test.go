package client

import (
	"crypto/tls"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"rnsign.invalid/rnsign"
)

type variables map[string]string

// within makes a client with those RNSIGN_ variables, and the others empty.
func within(t *testing.T, environment variables, config rnsign.Config) (*rnsign.Client, error) {
	for _, name := range []string{"SERVER", "TLS", "TLS_CA", "TLS_CERT", "TLS_KEY", "TLS_SERVER_NAME"} {
		t.Setenv("RNSIGN_"+name, environment[name])
	}
	client, err := rnsign.NewClient(config)
	if err == nil {
		t.Cleanup(func() { client.Close() })
	}
	return client, err
}

func TestTheEnvironmentFillsInWhatTheProgramLeavesOut(t *testing.T) {
	f, _, secure := serveTLS(t)
	plain, files := newFolder(t).serve(t, "").address, f.tls("billing")
	sign := func(environment variables, config rnsign.Config) error {
		return signs(t, must(within(t, environment, config)), hello)
	}
	all := variables{"SERVER": secure.address, "TLS_CA": files.CA, "TLS_CERT": files.Cert, "TLS_KEY": files.Key,
		"TLS_SERVER_NAME": "server.test", "TLS": "0"}

	succeeds(t, sign(variables{"SERVER": plain + "," + plain, "TLS": "false"}, rnsign.Config{}))
	succeeds(t, sign(all, rnsign.Config{}))
	succeeds(t, sign(all, rnsign.Config{Address: plain, IgnoreEnvironment: true}))
	succeeds(t, sign(variables{"SERVER": "wrong"}, rnsign.Config{Address: plain}))
	succeeds(t, sign(variables{"SERVER": secure.address, "TLS": "wrong", "TLS_SERVER_NAME": "wrong"}, rnsign.Config{TLS: files}))

	// Each of these turns TLS on, even for the program's own address.
	for _, environment := range []variables{{"TLS": "1"}, {"TLS": "true"}, {"TLS_CA": files.CA}, {"TLS_SERVER_NAME": "a.test"}} {
		fails(t, sign(environment, rnsign.Config{Address: plain}), codes.Unavailable, "does not use TLS")
	}
}

func TestAWrongSettingIsNamed(t *testing.T) {
	f, ca := newFolder(t), newAuthority("ca", ecKey())
	ca.issueFiles(f, "own", template("own"))
	const address = "127.0.0.1:1"
	cert, key, otherKey := f.path("own.crt"), f.path("own.key"), f.path("keys/k/1.pem")
	refused := func(words string, environment variables, config rnsign.Config) {
		t.Helper()
		if _, err := within(t, environment, config); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}

	for words, environment := range map[string]variables{
		"set RNSIGN_SERVER":                        {},
		`RNSIGN_SERVER: the address "host" is not`: {"SERVER": "host"},
		`RNSIGN_TLS is "yes"`:                      {"SERVER": address, "TLS": "yes", "TLS_CA": cert},
		"RNSIGN_TLS_CA: open":                      {"SERVER": address, "TLS_CA": f.path("missing")},
		"own.key holds no certificate":             {"SERVER": address, "TLS_CA": key},
		"RNSIGN_TLS_KEY must be set together":      {"SERVER": address, "TLS_CERT": cert},
		"RNSIGN_TLS_CERT and RNSIGN_TLS_KEY: ":     {"SERVER": address, "TLS_CERT": cert, "TLS_KEY": otherKey},
	} {
		refused(words, environment, rnsign.Config{})
	}
	for words, config := range map[string]rnsign.Config{
		"Config.Address is empty":   {IgnoreEnvironment: true},
		"from 1 to 65535":           {Address: "127.0.0.1:65537"},
		`"" is not HOST:PORT`:       {Address: address + ","},
		`"unix:1" is not HOST:PORT`: {Address: address + ",unix:1"},
		"has no path":               {Address: "unix:"},
		"Timeout is negative":       {Timeout: -1},
		"both set":                  {TLS: &rnsign.TLS{}, TLSConfig: &tls.Config{}},
		"TLS.Key must be set":       {TLS: &rnsign.TLS{Key: key}},
	} {
		refused(words, variables{"SERVER": address}, config)
	}
}
