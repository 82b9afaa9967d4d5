package spark_test

import (
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/engine/spark"
)

const theToken = "s3cret-t0ken"

// Open contacts nobody.
func TestBadAddressesAreRefusedWithoutShowingSecrets(t *testing.T) {
	for _, c := range []struct{ address, token, want string }{
		{"127.0.0.1:15002", "", "sc://HOST:PORT"},
		{"sc://", "", "sc://HOST:PORT"},
		{"sc://127.0.0.1:99999", "", "sc://HOST:PORT"},
		{"sc://127.0.0.1:1/path", "", "takes one parameter"},
		{"sc://me:" + theToken + "@127.0.0.1:1", "", "cannot hold a token"},
		{"sc://127.0.0.1:1?token=" + theToken, "", "cannot hold a token"},
		{"sc://127.0.0.1:1/;use_ssl=perhaps", "", "takes one parameter"},
		{"sc://127.0.0.1:1/;" + theToken, "", "takes one parameter"},
		{"sc://127.0.0.1:1/;Token=" + theToken, "", "cannot hold a token"},
		{"sc://127.0.0.1:1", theToken + "\n", "line break"},
		{"sc://spark.invalid:15002", theToken, "would travel to sc://spark.invalid:15002 unencrypted"},
	} {
		_, err := spark.Open(spark.Options{Address: c.address, Token: c.token})
		if assert.ErrorContains(t, err, c.want, c.address) {
			assert.NotContains(t, err.Error(), theToken)
		}
	}
}

func failure(t *testing.T, o spark.Options) string {
	t.Helper()
	o.Token = theToken
	_, err := table(t.Context(), sessionOf(t, connect(t, o)), "SELECT 1")
	require.Error(t, err)
	assert.NotContains(t, err.Error(), theToken)
	return err.Error()
}

func TestErrorsNeverShowTheToken(t *testing.T) {
	for status, want := range map[string]string{"16": "check the token", "7": "check the token", "14": "cannot reach", "12": "not a Spark Connect server", "13": "on Spark"} {
		message := failure(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set("Grpc-Status", status)
			w.Header().Set("Grpc-Message", "you sent "+r.Header.Get("Authorization"))
		}))
		assert.Contains(t, message, want)
		assert.Contains(t, message, "you sent Bearer ***")
	}
	assert.Contains(t, failure(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
	})), "check the token")
}

func TestAnUntrustedServerGetsNoCall(t *testing.T) {
	var calls atomic.Int32
	o := serve(t, func(http.ResponseWriter, *http.Request) { calls.Add(1) })
	o.TLS = nil
	assert.Contains(t, failure(t, o), "certificate")
	assert.Zero(t, calls.Load())
}

func TestAServerThatHangsUpIsNamed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	address := "sc://" + listener.Addr().String()
	assert.Contains(t, failure(t, spark.Options{Address: address}), "cannot reach Spark at "+address)
}

func TestEveryCallCarriesTheTokenOverTLS(t *testing.T) {
	cluster := toSpark(t)
	var released atomic.Bool
	o := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer "+theToken, r.Header.Get("Authorization"), r.URL.Path)
		released.Store(r.URL.Path == "/spark.connect.SparkConnectService/ReleaseSession")
		cluster.ServeHTTP(w, r)
	})
	o.Token = theToken
	s, err := connect(t, o).Session(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{"3"}, lines(t, s, "SELECT 1 + 2"))
	require.NoError(t, s.Close())
	assert.True(t, released.Load())
}
