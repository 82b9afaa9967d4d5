// Package backend opens the store that a URI names.
package backend

import (
	"context"
	"net/url"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/gcs"
	"github.com/atlas/atlas/internal/store/local"
)

// Open returns the store at a path, a file:// URI or a gs:// URI. It reads nothing and creates nothing.
func Open(_ context.Context, uri string) (store.Store, error) {
	switch scheme, _ := location.Cut(uri); scheme {
	case "":
		return local.Open(uri)
	case location.File:
		u, err := url.Parse(uri)
		if err != nil || u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || u.Fragment != "" {
			return nil, fault.Usage.Errorf("%q is not a file URI: write file:///absolute/path, or just the path", uri)
		}
		return local.Open(u.Path)
	case location.GCS:
		return gcs.Open(uri)
	default:
		// The rest of the URI may hold a password.
		return nil, fault.Usage.Errorf("%s:// locations are not supported: use a local folder or gs://bucket/prefix", scheme)
	}
}
