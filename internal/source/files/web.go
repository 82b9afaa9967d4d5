package files

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/retry"
	"github.com/atlas/atlas/internal/source"
)

const (
	// stall is how long a server may be silent, and longest how long one download may take.
	stall   = time.Minute
	longest = 2 * time.Hour
)

// publicURL returns a URL without the parts that can hold credentials.
func publicURL(raw string) (string, error) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return "", errors.New("the Path is not a valid URL")
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String(), nil
}

// web is a place that holds one file, behind a URL.
type web struct {
	url, name           string
	header, headerValue string
	env                 source.Env
	stall               time.Duration
	// option names the secret's option in messages.
	option string
	// service is nil for a plain file.
	service Service
}

func newWeb(s Source, env source.Env) (*web, error) {
	name, err := publicURL(s.Path)
	w := &web{url: s.Path, name: name, env: env, stall: stall, option: "HeaderSecret"}
	if w.service, _ = s.Format.(Service); s.TokenPrefix != "" {
		w.option = "TokenSecret"
	}
	if err != nil || s.HeaderSecret == "" {
		return w, err
	}
	secret := strings.TrimSpace(env.Getenv(s.HeaderSecret))
	if s.TokenPrefix != "" && (secret == "" || strings.ContainsAny(secret, " \t\r\n")) {
		return nil, fault.Usage.Errorf("%s needs the environment variable %s to hold a token, and nothing else", name, s.HeaderSecret)
	}
	header, text, _ := strings.Cut(s.TokenPrefix+secret, ":")
	w.header, w.headerValue = strings.TrimSpace(header), strings.TrimSpace(text)
	if w.header == "" || w.headerValue == "" || strings.ContainsAny(w.header, " \t\r\n\"(),/;<=>?@[\\]{}") || strings.ContainsAny(w.headerValue, "\r\n") {
		return nil, fault.Usage.Errorf(`%s needs the environment variable %s to hold one header, such as "Authorization: Bearer …"`, name, s.HeaderSecret)
	}
	return w, nil
}

// tag starts the generations of this URL, so that a validator is never sent with another query.
func (w *web) tag() string {
	sum := sha256.Sum256([]byte(w.url))
	return fmt.Sprintf("%x ", sum[:4])
}

func (w *web) list(ctx context.Context) ([]source.Object, error) {
	var previous source.Object
	for _, o := range w.env.Previous {
		if o.Name == w.name && strings.HasPrefix(o.Generation, w.tag()) {
			previous = o
		}
	}
	o, err := w.fetch(ctx, previous)
	if err != nil {
		return nil, err
	}
	return []source.Object{o}, nil
}

// fetch downloads the file to its spool, or returns previous if the server says that it still holds.
func (w *web) fetch(ctx context.Context, previous source.Object) (o source.Object, err error) {
	if w.service != nil {
		o, err = w.download(ctx)
	} else {
		err = w.request(ctx, w.url, strings.TrimPrefix(previous.Generation, w.tag()), func(response *http.Response, body io.Reader) (err error) {
			if o = previous; response.StatusCode != http.StatusNotModified {
				o, err = w.spool(response, body)
			}
			return err
		})
	}
	if err != nil {
		return o, accessError{fmt.Errorf("fetching %s: %w", w.name, err)}
	}
	return o, nil
}

var errStalled = errors.New("the server stopped answering")

// request has read take a successful response, and tries again while the fault can pass. extra is a header and its value, or "".
func (w *web) request(ctx context.Context, address, extra string, read func(*http.Response, io.Reader) error) error {
	return retry.Do(ctx, transient, func(ctx context.Context) error {
		ctx, stop := context.WithTimeout(ctx, longest)
		defer stop()
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		watchdog := time.AfterFunc(w.stall, func() { cancel(errStalled) })
		defer watchdog.Stop()

		response, err := w.get(ctx, address, extra)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		switch status := StatusError(response.StatusCode); {
		case status == http.StatusOK, status == http.StatusNotModified && strings.HasPrefix(extra, "If-"):
			return read(response, watched{response.Body, func() { watchdog.Reset(w.stall) }})
		case status == http.StatusUnauthorized, status == http.StatusForbidden:
			return fmt.Errorf("%w; check %s", status, w.option)
		default:
			if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); seconds > 0 && transient(status) {
				select { // the watchdog bounds the wait
				case <-time.After(time.Duration(min(seconds, 3600)) * time.Second):
				case <-ctx.Done():
				}
			}
			return status
		}
	})
}

func (w *web) spool(response *http.Response, body io.Reader) (source.Object, error) {
	o, err := Spool(w.env.Scratch, w.name, func(to io.Writer) error {
		_, err := io.Copy(to, body)
		return err
	})
	o.Modified, _ = http.ParseTime(response.Header.Get("Last-Modified"))
	// A time is a validator only if the file cannot have changed again within the same second.
	sent, _ := http.ParseTime(response.Header.Get("Date"))
	if etag := response.Header.Get("ETag"); etag != "" {
		o.Generation = w.tag() + "If-None-Match " + etag
	} else if !o.Modified.IsZero() && sent.Sub(o.Modified) > time.Second {
		o.Generation = w.tag() + "If-Modified-Since " + o.Modified.UTC().Format(http.TimeFormat)
	}
	return o, err
}

func (w *web) get(ctx context.Context, address, extra string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("the Path is not a valid URL")
	}
	request.Header.Set("User-Agent", "atlas")
	// Asking for gzip by hand keeps the body packed, so that the limit on unpacking covers it.
	request.Header.Set("Accept-Encoding", "gzip")
	if header, text, ok := strings.Cut(extra, " "); ok {
		request.Header.Set(header, text)
	}
	if w.header != "" {
		request.Header.Set(w.header, w.headerValue)
	}
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		next.Header.Del("Referer")
		if next.URL.Host != request.URL.Host || next.URL.Scheme != request.URL.Scheme && next.URL.Scheme != "https" {
			next.Header.Del(w.header)
		}
		if len(via) >= 10 {
			return errRedirect
		}
		return nil
	}}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // its text holds the whole URL
		if err = failure.Err; strings.Contains(err.Error(), "Location header") {
			err = errRedirect
		}
	}
	return response, err
}

var errRedirect = errors.New("the server's redirects lead nowhere")

type watched struct {
	io.Reader
	alive func()
}

func (w watched) Read(p []byte) (int, error) {
	w.alive()
	return w.Reader.Read(p)
}

// StatusError is an HTTP status other than success. It decides whether a request is tried again.
type StatusError int

func (s StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", int(s), http.StatusText(int(s))))
}

func transient(err error) bool {
	if status, ok := errors.AsType[StatusError](err); ok {
		return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return !dns.IsNotFound
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, local := errors.AsType[*fs.PathError](err)
	return !untrusted && !local && fault.Of(err) != fault.Rejected && !errors.Is(err, errRedirect) && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// spooled returns the path of the object's content, which it downloads if List did not have to.
func (w *web) spooled(ctx context.Context, o source.Object) (string, error) {
	path := SpoolPath(w.env.Scratch, o)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	now, err := w.fetch(ctx, source.Object{})
	if err == nil && now.Checksum != o.Checksum {
		err = changed(o.Name)
	}
	return path, err
}

func (w *web) open(ctx context.Context, o source.Object) (io.ReadCloser, error) {
	path, err := w.spooled(ctx, o)
	if err != nil {
		return nil, err
	}
	return openPinned(path)
}

func (w *web) pin(ctx context.Context, o source.Object, to string) error {
	path, err := w.spooled(ctx, o)
	if err != nil || os.Link(path, to) == nil {
		return err
	}
	r, err := openPinned(path)
	if err != nil {
		return err
	}
	defer r.Close()
	return save(to, r)
}
