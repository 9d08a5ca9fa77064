// Command sign signs "hello": go generate && go run . ADDRESS KEY
package main

//go:generate buf generate ../../proto --path ../../proto/rnsign

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	rnsign "sign/gen/rnsign/v1"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: sign ADDRESS KEY")
	}
	connection, err := grpc.NewClient(os.Args[1], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	digest := sha256.Sum256([]byte("hello"))
	reply, err := rnsign.NewSignerClient(connection).Sign(ctx, &rnsign.SignRequest{
		Key:       os.Args[2],
		Algorithm: rnsign.Algorithm_ALGORITHM_RS256,
		Input:     &rnsign.SignRequest_Digest{Digest: digest[:]},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%x\n", reply.Signature)
}
