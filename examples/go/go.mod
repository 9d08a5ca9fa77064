module sign

go 1.26.0

// Outside a checkout, name the git repository here instead: see docs/go.md.
replace rnsign.invalid/rnsign => ../../client/go

require rnsign.invalid/rnsign v0.0.0

require (
	golang.org/x/net v0.65.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20261208174415-ec42e8b014cb // indirect
	google.golang.org/grpc v1.86.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)
