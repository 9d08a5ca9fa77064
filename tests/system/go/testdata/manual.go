// test_go.py appends the functions of docs/go.md to this program, which prints what they give.
package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"
	"github.com/golang-jwt/jwt/v5"

	"rnsign.invalid/rnsign"
)

func main() {
	ctx, client := context.Background(), must(connect())
	must(0, signAll(ctx, client, [][]byte{[]byte("hello")}))
	signer := must(client.Signer(ctx, "tokens"))
	fmt.Printf("%x\n", must(selfSigned(signer)))
	fmt.Printf("%x\n", forTLS(signer).Certificate[0])
	fmt.Println(must(withGolangJWT(signer)))
	fmt.Println(must(must(must(withGoJose(signer)).Sign([]byte(`{"sub": "billing"}`))).CompactSerialize()))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
