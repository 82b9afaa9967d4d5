package googleauth_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/googleauth"
)

// hangUp stands for a connection that is cut, among statuses.
const hangUp = 0

// federated returns credentials as a workflow has them: a token from /oidc is exchanged at /sts, and that one
// for a service account's at /impersonate. The calls of one of these paths first meet the statuses.
func federated(t *testing.T, path string, statuses ...int) (*auth.Credentials, *atomic.Int32) {
	calls := new(atomic.Int32)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == path {
			if call := int(calls.Add(1)); call <= len(statuses) && statuses[call-1] == hangUp {
				panic(http.ErrAbortHandler)
			} else if call <= len(statuses) {
				http.Error(w, "planned", statuses[call-1])
				return
			}
		}
		fmt.Fprint(w, map[string]string{
			"/oidc":        "identity",
			"/sts":         `{"access_token": "federated", "token_type": "Bearer", "expires_in": 3600}`,
			"/impersonate": `{"accessToken": "granted", "expireTime": "2999-01-01T00:00:00Z"}`,
		}[r.URL.Path])
	}))
	server.Config.SetKeepAlivesEnabled(false) // Or net/http would retry by itself.
	server.Start()
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "credentials.json")
	require.NoError(t, os.WriteFile(file, fmt.Appendf(nil, `{
		"type": "external_account", "audience": "pool", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
		"credential_source": {"url": "%[1]s/oidc"}, "token_url": "%[1]s/sts", "service_account_impersonation_url": "%[1]s/impersonate"
	}`, server.URL), 0o600))
	// The option is deprecated for files of unknown origin. Without it the library would search for credentials.
	found, err := googleauth.Credentials(credentials.DetectOptions{CredentialsFile: file, Scopes: []string{"scope"}})
	require.NoError(t, err)
	return found, calls
}

func TestABusyTokenServiceIsAskedAgain(t *testing.T) {
	for _, path := range []string{"/oidc", "/sts", "/impersonate"} {
		t.Run(path[1:], func(t *testing.T) {
			t.Parallel()
			found, calls := federated(t, path, http.StatusTooManyRequests, http.StatusBadGateway, hangUp)
			var requests sync.WaitGroup
			for range 20 {
				requests.Go(func() {
					if token, err := found.Token(t.Context()); assert.NoError(t, err) {
						assert.Equal(t, "granted", token.Value)
					}
				})
			}
			requests.Wait()
			assert.EqualValues(t, 4, calls.Load())
		})
	}
}

func TestARefusalToSignInIsFinal(t *testing.T) {
	found, calls := federated(t, "/sts", http.StatusBadRequest)
	_, err := found.Token(t.Context())
	require.ErrorIs(t, err, googleauth.ErrNoToken)
	assert.ErrorContains(t, err, "status code 400")
	assert.EqualValues(t, 1, calls.Load())
}
