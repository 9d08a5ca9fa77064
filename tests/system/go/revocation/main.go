// Command revocation verifies a CRL with crypto/x509, or a file of OCSP responses with
// x/crypto/ocsp, and prints "SERIAL good" or "SERIAL revoked REASON" for each entry.
//
//	revocation crl|ocsp CA-CERTIFICATE FILE
package main

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"log"
	"os"
	"strings"

	"golang.org/x/crypto/ocsp"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// readDER gives a file's first PEM block, or else all of the file.
func readDER(path string) []byte {
	contents := must(os.ReadFile(path))
	if block, _ := pem.Decode(contents); block != nil {
		return block.Bytes
	}
	return contents
}

func judgeCRL(ca *x509.Certificate, path string) {
	list := must(x509.ParseRevocationList(readDER(path)))
	if err := list.CheckSignatureFrom(ca); err != nil {
		log.Fatal(err)
	}
	for _, entry := range list.RevokedCertificateEntries {
		fmt.Printf("%X revoked %d\n", entry.SerialNumber, entry.ReasonCode)
	}
}

func judgeResponses(ca *x509.Certificate, path string) {
	for line := range strings.FieldsSeq(string(must(os.ReadFile(path)))) {
		response := must(ocsp.ParseResponse(must(base64.StdEncoding.DecodeString(line)), ca))
		switch response.Status {
		case ocsp.Good:
			fmt.Printf("%X good\n", response.SerialNumber)
		case ocsp.Revoked:
			fmt.Printf("%X revoked %d\n", response.SerialNumber, response.RevocationReason)
		default:
			log.Fatalf("the status of %X is unknown", response.SerialNumber)
		}
	}
}

func main() {
	judges := map[string]func(*x509.Certificate, string){"crl": judgeCRL, "ocsp": judgeResponses}
	if len(os.Args) != 4 || judges[os.Args[1]] == nil {
		log.Fatal("usage: revocation crl|ocsp CA-CERTIFICATE FILE")
	}
	judges[os.Args[1]](must(x509.ParseCertificate(readDER(os.Args[2]))), os.Args[3])
}
