// Command sigstore-kms-rnsign lets cosign use a key in rnsignd, as rnsign://NAME or
// rnsign://NAME/VERSION. cosign finds it on the PATH, and runs it once for each operation.
package main

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"os"

	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/common"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/handler"

	"rnsign.invalid/rnsign"
)

const usage = `cosign runs this program. Put it on the PATH, set RNSIGN_SERVER and any RNSIGN_TLS
variables, and give cosign --key rnsign://NAME or --key rnsign://NAME/VERSION.`

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	response, err := serve()
	if err != nil {
		if err := handler.WriteErrorResponse(os.Stdout, err); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
	if err != nil || response.ErrorMessage != "" {
		os.Exit(1)
	}
}

// serve writes a response unless it returns an error.
func serve() (*common.PluginResp, error) {
	if os.Args[1] != common.ProtocolVersion {
		return nil, fmt.Errorf("this plugin speaks sigstore's protocol %s, not %q", common.ProtocolVersion, os.Args[1])
	}
	request, err := handler.GetPluginArgs(os.Args)
	if err != nil {
		return nil, fmt.Errorf("the request is malformed: %w", err)
	}
	if request.InitOptions == nil || request.MethodArgs == nil {
		return nil, errors.New("the request names no key or no method")
	}
	reference, err := parseReference(request.InitOptions.KeyResourceID)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	for _, options := range optionsOf(request) {
		if options.CtxDeadline != nil {
			ctx, cancel = context.WithDeadline(ctx, *options.CtxDeadline)
			defer cancel()
		}
		// A program that uses sigstore as a library may name the version here.
		if options.KeyVersion != nil && *options.KeyVersion != "" {
			if reference, err = reference.withVersion(*options.KeyVersion); err != nil {
				return nil, err
			}
		}
	}

	client, err := rnsign.NewClient(rnsign.Config{})
	if err != nil {
		return nil, err
	}
	defer client.Close()
	key := &remoteKey{ctx: ctx, client: client, reference: reference, hash: cmp.Or(request.InitOptions.HashFunc, crypto.SHA256)}
	return handler.Dispatch(os.Stdout, os.Stdin, request, key)
}

// optionsOf gives the options of the key, and those of the operation.
func optionsOf(request *common.PluginArgs) []common.RPCOptions {
	all := []common.RPCOptions{{CtxDeadline: request.InitOptions.CtxDeadline}}
	if options := request.InitOptions.RPCOptions; options != nil {
		all = append(all, *options)
	}
	if method := request.PublicKey; method != nil && method.PublicKeyOptions != nil {
		all = append(all, method.PublicKeyOptions.RPCOptions)
	}
	if method := request.SignMessage; method != nil && method.SignOptions != nil {
		all = append(all, method.SignOptions.RPCOptions)
	}
	if method := request.VerifySignature; method != nil && method.VerifyOptions != nil {
		all = append(all, method.VerifyOptions.RPCOptions)
	}
	return all
}
