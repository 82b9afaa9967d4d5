package service

import (
	"cmp"
	"context"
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
	"github.com/atlas/atlas/internal/source/gis"
)

// ArcGISToken starts the header that carries a token, which so stays out of every URL.
const ArcGISToken = "X-Esri-Authorization: Bearer "

// ArcGIS is a layer of a feature service or a map service. Its file is a layout, and then the features in ESRI's JSON.
//
// It lists the ids and asks for ranges of them. Unlike offsets, that needs no order and works on every version.
type ArcGIS struct {
	gis.Options
	Where    string
	PageSize int
}

var layerPath = regexp.MustCompile(`/\d+/?$`)

// CheckArcGIS says what is wrong with the URL of a layer.
func CheckArcGIS(u *url.URL) error {
	if !layerPath.MatchString(u.Path) || u.RawQuery != "" {
		return errors.New("the URL must end with the number of a layer, as in https://host/arcgis/rest/services/Roads/FeatureServer/0; a filter goes in Where, and a token in TokenSecret")
	}
	return nil
}

// download is the reading of one layer.
type download struct {
	ArcGIS
	files.Client
	layout layout
	// id is the field of the object ids.
	id string
}

// Download implements files.Service.
func (a ArcGIS) Download(ctx context.Context, c files.Client, to io.Writer) error {
	d := download{ArcGIS: a, Client: c}
	var layer description
	err := d.ask(ctx, c.URL, url.Values{}, &layer)
	if err != nil {
		return err
	}
	if d.layout, d.id, err = layer.layout(a.Options); err != nil {
		return fault.Rejected.Wrap(err)
	}
	if err := json.NewEncoder(to).Encode(d.layout); err != nil {
		return err
	}
	ids, err := d.ids(ctx)
	if err != nil {
		return err
	}
	size := cmp.Or(a.PageSize, defaultPageSize)
	if layer.MaxRecordCount > 0 {
		size = min(size, layer.MaxRecordCount)
	}
	for left := ids; len(left) > 0; {
		wanted := left[:min(len(left), size)]
		got, err := d.page(ctx, wanted)
		switch {
		case err != nil:
			return err
		case len(got) == 0:
			return unsteady("the feature %d is listed, but is not served", wanted[0])
		case len(got) < len(wanted): // a cap that the service need not admit, or a deletion, which halving soon finds
			size = min(len(got), len(wanted)/2)
			continue
		}
		for _, id := range wanted {
			if _, err := to.Write(append(compact(got[id]), '\n')); err != nil {
				return err
			}
		}
		left = left[len(wanted):]
	}
	after, err := d.ids(ctx)
	if err == nil && !slices.Equal(ids, after) {
		return unsteady("the layer had %d features, and now has %d or others", len(ids), len(after))
	}
	return err
}

// ask decodes a reply. ArcGIS sends its errors with the status 200.
func (d download) ask(ctx context.Context, at url.URL, query url.Values, into any) error {
	query.Set("f", "json")
	at.RawQuery = query.Encode()
	return d.Get(ctx, at, "application/json", func(body []byte, _ http.Header) error {
		var reply struct {
			Error *struct {
				Code    int
				Message string
				Details []string
			}
		}
		if err := decode(d.Client, body, &reply); err != nil {
			return err
		} else if reply.Error == nil {
			return decode(d.Client, body, into)
		}
		advice := "check URL and Where, or set a smaller PageSize"
		if slices.Contains([]int{401, 403, 498, 499}, reply.Error.Code) {
			advice = "check TokenSecret"
		}
		words := strings.Join(append([]string{reply.Error.Message}, reply.Error.Details...), " ")
		return fmt.Errorf("%w: %s; %s", files.StatusError(reply.Error.Code), excerpt(d.Client, words), advice)
	})
}

// query asks for the features that meet both Where and the condition.
func (d download) query(ctx context.Context, condition string, query url.Values, into any) error {
	if d.Where != "" {
		condition = "(" + d.Where + ") AND " + condition
	}
	if query.Set("where", condition); d.layout.Zoneless {
		query.Set("timeReferenceUnknownClient", "true")
	}
	return d.ask(ctx, *d.URL.JoinPath("query"), query, into)
}

// ids returns the object ids in order. A service may cap even that list.
func (d download) ids(ctx context.Context) (ids []int64, err error) {
	var counted struct{ Count *int }
	condition := "1=1"
	switch err := d.query(ctx, condition, url.Values{"returnCountOnly": {"true"}}, &counted); {
	case err != nil:
		return nil, err
	case counted.Count == nil:
		return nil, fault.Rejected.Errorf("the service does not count its features: check that URL is a layer that allows queries")
	case *counted.Count > maxFeatures:
		return nil, errTooMany
	}
	for {
		var listed struct{ ObjectIDs []int64 }
		if err := d.query(ctx, condition, url.Values{"returnIdsOnly": {"true"}, "orderByFields": {d.id}}, &listed); err != nil {
			return nil, err
		}
		before := len(ids)
		ids = slices.Compact(slices.Sorted(slices.Values(append(ids, listed.ObjectIDs...))))
		if len(ids) == *counted.Count {
			return ids, nil
		} else if len(ids) == before || len(ids) > *counted.Count {
			return nil, unsteady("the service lists %d distinct ids, and counts %d features", len(ids), *counted.Count)
		}
		condition = fmt.Sprintf("%s > %d", d.id, ids[len(ids)-1])
	}
}

// page returns some or all of the wanted features, by id.
func (d download) page(ctx context.Context, wanted []int64) (map[int64]json.RawMessage, error) {
	query := url.Values{"outFields": {"*"}, "returnGeometry": {strconv.FormatBool(d.layout.Kind != 0)}}
	if d.layout.Kind != 0 {
		maps.Copy(query, url.Values{"returnZ": {strconv.FormatBool(d.layout.Z)}, "returnM": {strconv.FormatBool(d.layout.M)}})
	}
	if d.layout.SRID != 0 {
		query.Set("outSR", strconv.Itoa(d.layout.SRID))
	}
	var page struct {
		SpatialReference *reference
		Features         []json.RawMessage
	}
	if err := d.query(ctx, fmt.Sprintf("%[1]s >= %[2]d AND %[1]s <= %[3]d", d.id, wanted[0], wanted[len(wanted)-1]), query, &page); err != nil {
		return nil, err
	}
	if page.SpatialReference != nil && d.layout.SRID != 0 {
		if srid, name := page.SpatialReference.recognise(); srid != d.layout.SRID && page.SpatialReference.WKID != d.layout.SRID {
			return nil, fault.Rejected.Errorf("the service was asked for the reference system %d, and answers in %s: set SRID to one that it serves", d.layout.SRID, excerpt(d.Client, name))
		}
	}
	got := map[int64]json.RawMessage{}
	for _, raw := range page.Features {
		var feature struct{ Attributes map[string]json.RawMessage }
		if err := decode(d.Client, raw, &feature); err != nil {
			return nil, err
		}
		id, err := strconv.ParseInt(string(feature.Attributes[d.id]), 10, 64)
		if err != nil {
			return nil, fault.Rejected.Errorf("a feature lacks its object id %q: ask the provider to show that field", d.id)
		}
		if _, listed := slices.BinarySearch(wanted, id); !listed || got[id] != nil {
			return nil, unsteady("the feature %d came twice, or unasked", id)
		}
		got[id] = raw
	}
	return got, nil
}
