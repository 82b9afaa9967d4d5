// Package googleauth signs in to Google Cloud, for all of Google's clients.
package googleauth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"golang.org/x/sync/singleflight"

	"github.com/atlas/atlas/internal/base/retry"
)

// ErrNoToken means that the credentials were found, but gave no token. What could pass has been retried.
var ErrNoToken = errors.New("signing in to Google Cloud failed")

// passingStatus finds a status that can pass in the errors of OIDC, STS and impersonation, which have no type.
var passingStatus = regexp.MustCompile(`: status code (408|429|5\d\d): `)

// Credentials finds credentials as Google's clients do. Unlike theirs, these try again when a service
// that issues tokens is busy or out of reach.
func Credentials(o credentials.DetectOptions) (*auth.Credentials, error) {
	found, err := credentials.DetectDefault(&o)
	if err != nil {
		return nil, fmt.Errorf("no credentials (sign in with `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS): %w", err)
	}
	found.TokenProvider = &retrying{base: found.TokenProvider}
	return found, nil
}

type retrying struct {
	base auth.TokenProvider
	// Requests that wait for a token share the attempts, or they would keep a busy service busy.
	fetching singleflight.Group
}

func (r *retrying) Token(ctx context.Context) (*auth.Token, error) {
	fetched := r.fetching.DoChan("", func() (any, error) {
		var token *auth.Token
		// The library gives each attempt a deadline.
		err := retry.Do(context.WithoutCancel(ctx), transient, func(ctx context.Context) (err error) {
			token, err = r.base.Token(ctx)
			return err
		})
		return token, err
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-fetched:
		if result.Err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoToken, result.Err)
		}
		return result.Val.(*auth.Token), nil
	}
}

func transient(err error) bool {
	if refusal, ok := errors.AsType[*auth.Error](err); ok && refusal.Response != nil {
		return refusal.Temporary() || refusal.Response.StatusCode >= http.StatusInternalServerError
	}
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || errors.Is(err, io.ErrUnexpectedEOF) || passingStatus.MatchString(err.Error())
}
