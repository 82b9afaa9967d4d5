package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
)

// client follows no redirect: that would turn a POST into a GET without the alert, or take it to another host.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

var errAddress = errors.New("it does not hold an address: set it to one that starts with https://")

func parseAddress(address string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" {
		return "", errAddress
	}
	return u.String(), nil
}

// send posts JSON, or without any makes a GET. Its errors are in its own words, since those of the client
// and of the server may repeat parts of the address.
func send(ctx context.Context, address string, body []byte) error {
	address, err := parseAddress(address)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, bytes.NewReader(body))
	if err != nil {
		return errAddress
	}
	if body != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
	}
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return unreached(err)
	}
	defer response.Body.Close()
	switch code := response.StatusCode; code / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("it answered with a redirect (%d), which is not followed: give the final address", code)
	default:
		return fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	}
}

func unreached(err error) error {
	_, unknown := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("it gave no answer within %s", sendTime)
	case unknown:
		return errors.New("its host name could not be resolved")
	case untrusted:
		return errors.New("its certificate is not trusted")
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("it refused the connection")
	default:
		return errors.New("the connection failed")
	}
}
