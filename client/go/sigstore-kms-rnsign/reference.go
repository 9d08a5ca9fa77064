package main

import (
	"fmt"
	"strconv"
	"strings"
)

// A reference is what follows rnsign://.
type reference struct {
	name    string
	version uint32 // 0 stands for the active one.
}

func parseReference(text string) (reference, error) {
	name, version, hasVersion := strings.Cut(text, "/")
	if name == "" {
		return reference{}, fmt.Errorf("rnsign://%s names no key; use rnsign://NAME or rnsign://NAME/VERSION", text)
	}
	if !hasVersion {
		return reference{name: name}, nil
	}
	return reference{name: name}.withVersion(version)
}

func (r reference) withVersion(text string) (reference, error) {
	number, err := strconv.ParseUint(text, 10, 32)
	if err != nil || number == 0 {
		return reference{}, fmt.Errorf("in rnsign://%s/VERSION, the version must be a number from 1, not %q", r.name, text)
	}
	if r.version != 0 && r.version != uint32(number) {
		return reference{}, fmt.Errorf("rnsign://%s/%d was also given the version %d", r.name, r.version, number)
	}
	return reference{r.name, uint32(number)}, nil
}
