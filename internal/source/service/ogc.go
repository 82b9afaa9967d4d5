package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/jsonrows"
)

// maxEmptyPages is how many pages in a row may link to a next one without a feature of their own.
const maxEmptyPages = 10

// OGC is a collection of OGC API - Features. Its file is a feature collection.
type OGC struct {
	jsonrows.GeoJSON
	PageSize int
}

// CheckOGC says what is wrong with the URL of a collection.
func CheckOGC(u *url.URL) error {
	if !strings.Contains(u.Path, "/collections/") || strings.HasSuffix(u.Path, "/collections/") {
		return errors.New("the URL must be that of one collection, as in https://host/collections/roads")
	} else if u.Query().Has("crs") {
		return errors.New("the URL must not have a crs: features are read in longitude and latitude, and ST_Transform converts them")
	}
	return nil
}

// ogcFeature leaves out other members, such as links, which may differ with each request or hold a key.
type ogcFeature struct {
	Type       json.RawMessage `json:"type,omitempty"`
	ID         json.RawMessage `json:"id,omitempty"`
	Properties json.RawMessage `json:"properties,omitempty"`
	Geometry   json.RawMessage `json:"geometry,omitempty"`
	CRS        json.RawMessage `json:"crs,omitempty"`
}

// identity returns the feature's id or, if it has none, its encoded form.
func (f ogcFeature) identity(encoded []byte) (_ []byte, named bool) {
	if f.ID == nil || string(f.ID) == "null" {
		return encoded, false
	}
	return f.ID, true
}

type ogcPage struct {
	Features      []ogcFeature
	CRS           json.RawMessage
	NumberMatched json.RawMessage
	Links         []ogcLink
}

type ogcLink struct{ Rel, Type, Href string }

// nextInHeader finds the address of the next page in a Link header.
var nextInHeader = regexp.MustCompile(`<([^<>]+)>[^<]*;\s*rel="?next\b`)

// next returns the link to the next page, in JSON if there is a choice.
func (p ogcPage) next() (href string) {
	for _, link := range p.Links {
		if link.Rel == "next" && (href == "" || strings.Contains(link.Type, "geo+json")) {
			href = link.Href
		}
	}
	return href
}

type digest [16]byte

func digestOf(b []byte) digest {
	sum := sha256.Sum256(b)
	return digest(sum[:len(digest{})])
}

// pass is one walk through all the pages.
type pass struct {
	files.Client
	to io.Writer
	// seen gives the page of each id, and of the content of each feature that has none.
	seen            map[digest]int32
	pages, features int
	// matched is the service's count, or -1.
	matched int
}

// Download implements files.Service.
func (o OGC) Download(ctx context.Context, c files.Client, to io.Writer) error {
	first, query := c.URL, c.URL.Query()
	if path := strings.TrimSuffix(first.Path, "/"); !strings.HasSuffix(strings.TrimSuffix(path, ".json"), "/items") {
		first = *first.JoinPath("items")
	}
	if o.PageSize > 0 || !query.Has("limit") {
		query.Set("limit", strconv.Itoa(cmp.Or(o.PageSize, defaultPageSize)))
	}
	first.RawQuery = query.Encode()
	if _, err := io.WriteString(to, `{"features":[`); err != nil {
		return err
	}
	p := pass{Client: c, to: to}
	if err := p.walk(ctx, first); err != nil {
		return err
	}
	// Without a count, only a second look shows that no feature slipped between two pages.
	if p.matched < 0 && p.pages > 1 {
		again := pass{Client: c, to: io.Discard}
		if err := again.walk(ctx, first); err != nil {
			return err
		} else if !maps.EqualFunc(p.seen, again.seen, func(_, _ int32) bool { return true }) {
			return unsteady("two readings gave different features")
		}
	}
	if p.matched < 0 && p.features > 0 {
		if err := p.checkEnd(ctx, first); err != nil {
			return err
		}
	}
	_, err := io.WriteString(to, "]}")
	return err
}

func (p *pass) walk(ctx context.Context, at url.URL) error {
	p.seen, p.matched = map[digest]int32{}, -1
	visited := map[digest]bool{}
	for empty := 0; ; {
		visited[digestOf([]byte(at.RequestURI()))] = true
		page, err := p.fetch(ctx, at)
		if err == nil {
			err = p.add(page)
		}
		if err != nil {
			return fmt.Errorf("page %d: %w", p.pages+1, err)
		}
		if p.pages, empty = p.pages+1, empty+1; len(page.Features) > 0 {
			empty = 0
		}
		if page.next() == "" || empty > 0 && p.features == p.matched {
			break
		}
		next, err := at.Parse(page.next())
		switch {
		case err != nil:
			return fault.Rejected.Errorf("page %d links to a next page whose address is not valid: tell the provider", p.pages)
		case next.Host == at.Host && visited[digestOf([]byte(next.RequestURI()))], empty > maxEmptyPages:
			return fault.Rejected.Errorf("the links to next pages loop or never end, after page %d: set a PageSize that holds all features, or tell the provider", p.pages)
		}
		at = *next
	}
	if p.matched >= 0 && p.features != p.matched {
		return unsteady("the pages have %d features, and the service counts %d", p.features, p.matched)
	}
	return nil
}

func (p *pass) fetch(ctx context.Context, at url.URL) (page ogcPage, err error) {
	err = p.Get(ctx, at, "application/geo+json, application/json;q=0.9", func(body []byte, header http.Header) error {
		if err := decode(p.Client, body, &page); err != nil || page.Features == nil {
			return unexpected(p.Client, body)
		}
		// EPSG:4326 is among the others: it has the latitude first.
		if crs := header.Get("Content-Crs"); crs != "" && !strings.Contains(crs, "CRS84") {
			return fault.Rejected.Errorf("the coordinates are in the reference system %s: have them served as longitude and latitude in CRS84", excerpt(p.Client, crs))
		}
		if m := nextInHeader.FindStringSubmatch(strings.Join(header.Values("Link"), ",")); m != nil && page.next() == "" {
			page.Links = []ogcLink{{Rel: "next", Href: m[1]}}
		}
		for i := range page.Features {
			if page.Features[i].CRS == nil {
				page.Features[i].CRS = page.CRS
			}
		}
		return nil
	})
	return page, err
}

// checkEnd asks for a feature beyond the last, since some services neither count nor link to the next page.
// The standard has no offset, so a service may also refuse or ignore it.
func (p *pass) checkEnd(ctx context.Context, first url.URL) error {
	query := first.Query()
	mayBeCut := p.pages == 1 && query.Get("limit") == strconv.Itoa(p.features)
	skipped, _ := strconv.Atoi(query.Get("offset"))
	query.Set("offset", strconv.Itoa(skipped+p.features))
	query.Set("limit", "1")
	first.RawQuery = query.Encode()
	beyond, err := p.fetch(ctx, first)
	status, _ := errors.AsType[files.StatusError](err)
	switch refused := slices.Contains([]files.StatusError{http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity}, status); {
	case refused:
	case err != nil:
		return fmt.Errorf("asking for features beyond the last page: %w", err)
	case len(beyond.Features) == 0:
		return nil
	}
	for _, feature := range beyond.Features {
		line, err := json.Marshal(feature)
		if err != nil {
			return err
		}
		identity, _ := feature.identity(line)
		if _, seen := p.seen[digestOf(identity)]; !seen {
			return unsteady("the pages end after %d features, and the service has more", p.features)
		}
	}
	if mayBeCut {
		return fault.Rejected.Errorf("the only page is full with %d features, and the service neither counts them nor links to more: set a larger PageSize", p.features)
	}
	return nil
}

func (p *pass) add(page ogcPage) error {
	// Some services count only for the first page, and then say "unknown", 0 or -1.
	if matched, err := strconv.Atoi(strings.Trim(string(page.NumberMatched), `"`)); err == nil && (matched > 0 || matched == 0 && p.features+len(page.Features) == 0) {
		if p.matched >= 0 && matched != p.matched {
			return unsteady("the count of features went from %d to %d", p.matched, matched)
		}
		p.matched = matched
	}
	if max(p.matched, p.features+len(page.Features)) > maxFeatures {
		return errTooMany
	}
	for _, feature := range page.Features {
		line, err := json.Marshal(feature)
		if err != nil {
			return err
		}
		identity, named := feature.identity(line)
		key := digestOf(identity)
		if on, repeated := p.seen[key]; repeated && (named || int(on) != p.pages) {
			return unsteady("the feature %s came twice", excerpt(p.Client, strings.Trim(string(identity), `"`)))
		}
		if p.seen[key] = int32(p.pages); p.features > 0 {
			line = append([]byte(",\n"), line...)
		}
		p.features++
		if _, err := p.to.Write(line); err != nil {
			return err
		}
	}
	return nil
}
