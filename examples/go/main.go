// Command sign prints a signature of "hello", and a token: go run . ADDRESS KEY
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"rnsign.invalid/rnsign"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: sign ADDRESS KEY")
	}
	address, key := os.Args[1], os.Args[2]
	client, err := rnsign.NewClient(rnsign.Config{Address: address})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()

	signature, err := client.Sign(ctx, key, []byte("hello"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%x\n", signature)

	token, err := client.JWT(ctx, key, map[string]any{"sub": "billing"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(token)
}
