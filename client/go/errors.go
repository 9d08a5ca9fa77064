package rnsign

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// An Error says why a call or an item failed. It works with [status.Code]. Under [errors.Is], its
// codes Canceled and DeadlineExceeded match the errors of package context.
type Error struct {
	Code       codes.Code
	Message    string        // For people; its wording may change.
	RetryAfter time.Duration // For a full queue or a quota, the server's hint. Otherwise zero.
}

func (e *Error) Error() string {
	return fmt.Sprintf("rnsign: %v: %s", e.Code, e.Message)
}

// GRPCStatus serves package status.
func (e *Error) GRPCStatus() *status.Status {
	return status.New(e.Code, e.Message)
}

// Is serves package errors.
func (e *Error) Is(target error) bool {
	return e.Code == codes.Canceled && target == context.Canceled ||
		e.Code == codes.DeadlineExceeded && target == context.DeadlineExceeded
}

// isServerLost allows for a server that stops, or a proxy that loses it, resetting a call and
// giving no status.
func (e *Error) isServerLost() bool {
	wasCutOff := e.Code == codes.Canceled || strings.Contains(e.Message, "RST_STREAM")
	return e.RetryAfter == 0 && (e.Code == codes.Unavailable || wasCutOff)
}

func errorf(code codes.Code, format string, arguments ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, arguments...)}
}

func invalid(format string, arguments ...any) *Error {
	return errorf(codes.InvalidArgument, format, arguments...)
}

func closedError() *Error {
	return errorf(codes.Canceled, "the client is closed")
}

func mismatchedReply() *Error {
	return errorf(codes.Internal, "the server's reply does not match the request")
}

// asError keeps an *Error as it is, and gives a context's error its code.
func asError(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	return &Error{Code: status.FromContextError(err).Code(), Message: err.Error()}
}
