// Verifies certificates with crypto/x509. Each line of input names a leaf's file, a chain's file
// whose last certificate is the root, and purposes. Each line of output is "ok" or a complaint.
package main

import (
	"bufio"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
)

var purposes = map[string]x509.ExtKeyUsage{
	"any":              x509.ExtKeyUsageAny,
	"server_auth":      x509.ExtKeyUsageServerAuth,
	"client_auth":      x509.ExtKeyUsageClientAuth,
	"code_signing":     x509.ExtKeyUsageCodeSigning,
	"email_protection": x509.ExtKeyUsageEmailProtection,
	"time_stamping":    x509.ExtKeyUsageTimeStamping,
}

func read(path string) ([]*x509.Certificate, error) {
	rest, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var der []byte
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		der = append(der, block.Bytes...)
	}
	return x509.ParseCertificates(der)
}

func verify(leafFile, chainFile string, wanted []string) error {
	leaf, err := read(leafFile)
	if err != nil {
		return err
	}
	chain, err := read(chainFile)
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AddCert(chain[len(chain)-1])
	for _, link := range chain[:len(chain)-1] {
		options.Intermediates.AddCert(link)
	}
	for _, purpose := range wanted {
		options.KeyUsages = []x509.ExtKeyUsage{purposes[purpose]}
		if _, err := leaf[0].Verify(options); err != nil {
			return err
		}
	}
	return nil
}

func main() {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		words := strings.Fields(lines.Text())
		if err := verify(words[0], words[1], words[2:]); err != nil {
			fmt.Printf("%q\n", err)
		} else {
			fmt.Println("ok")
		}
	}
}
