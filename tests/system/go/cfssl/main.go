// Command cfssl is Cloudflare's cfssl with only its ocspserve command, which compiles sooner.
package main

import (
	"os"

	"github.com/cloudflare/cfssl/cli"
	"github.com/cloudflare/cfssl/cli/ocspserve"
)

func main() {
	if cli.Start(map[string]*cli.Command{"ocspserve": ocspserve.Command}) != nil {
		os.Exit(1)
	}
}
