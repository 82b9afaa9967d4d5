package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/secret"
	"github.com/atlas/atlas/internal/source"
)

// maxReply bounds one reply of a service, which is held in memory.
const maxReply = 256 << 20

// Service is a Format whose file is put together from a server's replies.
type Service interface {
	// Download writes the file that Open reads. The same data should give the same bytes.
	Download(ctx context.Context, c Client, to io.Writer) error
}

// Client asks a service with the source's credentials.
type Client struct {
	// URL is the source's Path.
	URL url.URL
	web *web
}

// Get passes a reply to read, which may be called again if it returns a StatusError that can pass. Its other errors must be of
// class fault.Rejected. An address on another server is refused.
func (c Client) Get(ctx context.Context, address url.URL, accept string, read func(body []byte, header http.Header) error) error {
	if !strings.EqualFold(address.Hostname(), c.URL.Hostname()) || portOf(address) != portOf(c.URL) {
		return fault.Rejected.Errorf("the service links to another server, %q, and Atlas does not follow: if that is its true address, put it in URL", address.Host)
	}
	// A server behind a proxy often spells its own links with http.
	address.Scheme, address.Host, address.User = c.URL.Scheme, c.URL.Host, c.URL.User
	return c.web.request(ctx, address.String(), "Accept "+accept, func(response *http.Response, body io.Reader) error {
		u := &unpacker{Reader: body, left: maxReply}
		defer u.Close()
		if err := u.peel(); err != nil {
			return err
		}
		content, err := io.ReadAll(u)
		if errors.Is(err, errExpansion) {
			return fault.Rejected.Errorf("a reply is larger than the limit of %d MiB: set a smaller PageSize", maxReply>>20)
		} else if err != nil {
			return err
		}
		return read(bytes.TrimPrefix(content, []byte("\ufeff")), response.Header)
	})
}

// Hide strikes the credentials out of a server's words. Call it before shortening them.
func (c Client) Hide(text string) string { return c.masks().Text(text) }

func (c Client) masks() secret.Masks {
	const shortestKey = 8
	words := strings.Fields(c.web.headerValue)
	masks := secret.Mask("***", words[max(0, len(words)-1):]...)
	if password, ok := c.URL.User.Password(); ok {
		masks.Add("***", password, 1)
	}
	for _, values := range c.URL.Query() {
		for _, v := range values {
			masks.Add("***", v, shortestKey)
		}
	}
	return masks
}

// portOf is "" for the usual port of the scheme.
func portOf(u url.URL) string {
	if port := u.Port(); port != map[string]string{"http": "80", "https": "443"}[u.Scheme] {
		return port
	}
	return ""
}

func (w *web) download(ctx context.Context) (source.Object, error) {
	address, err := url.Parse(w.url)
	if err != nil {
		return source.Object{}, errors.New("the URL is not valid")
	}
	c := Client{URL: *address, web: w}
	o, err := Spool(w.env.Scratch, w.name, func(to io.Writer) error {
		buffered := bufio.NewWriter(to)
		if err := w.service.Download(ctx, c, buffered); err != nil {
			return err
		}
		return buffered.Flush()
	})
	return o, c.masks().Hide(err)
}
