// Command tokens issues or verifies JSON Web Tokens, one a line, until its input closes.
//
//	tokens issue KEY WORKERS     with Client.JWT and the RNSIGN_ variables; a failed call ends it
//	tokens verify URL INTERVAL   prints "ok KID" or "rejected: WHY" for each line of its input
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"

	"rnsign.invalid/rnsign"
)

func main() {
	switch {
	case len(os.Args) == 4 && os.Args[1] == "issue":
		issue(os.Args[2], must(strconv.Atoi(os.Args[3])))
	case len(os.Args) == 4 && os.Args[1] == "verify":
		verify(os.Args[2], must(time.ParseDuration(os.Args[3])))
	default:
		log.Fatal("usage: tokens issue KEY WORKERS, or tokens verify URL INTERVAL")
	}
}

func issue(key string, workers int) {
	client := must(rnsign.NewClient(rnsign.Config{}))
	defer client.Close()
	var isOver atomic.Bool
	var count atomic.Int64
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for !isOver.Load() {
				claims := map[string]any{"sub": "go", "jti": fmt.Sprint(count.Add(1))}
				fmt.Println(must(client.JWT(context.Background(), key, claims)))
			}
		})
	}
	must(io.Copy(io.Discard, os.Stdin))
	isOver.Store(true)
	running.Wait()
}

// verify fetches the set at its start and then once an interval. An unknown kid makes it fetch
// nothing, so it rejects the tokens of a key that was published too late.
func verify(url string, interval time.Duration) {
	set := must(jwkset.NewStorageFromHTTP(url, jwkset.HTTPClientStorageOptions{
		RefreshInterval:     interval,
		RefreshErrorHandler: func(_ context.Context, err error) { log.Print(err) },
	}))
	keys := must(keyfunc.New(keyfunc.Options{Storage: set}))
	fmt.Fprintln(os.Stderr, "fetched the JWK Set")
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		if token, err := jwt.Parse(lines.Text(), keys.Keyfunc); err != nil {
			fmt.Printf("rejected: %q\n", err)
		} else {
			fmt.Println("ok", token.Header["kid"])
		}
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
