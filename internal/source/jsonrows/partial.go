package jsonrows

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/source/value"
)

// reply is what a map service says about the completeness of its answer. Of several pages in a file, the last counts.
type reply struct {
	// matched is the number of features that the query has, or 0 if unknown.
	matched int64
	// limited is ArcGIS's flag, and linked is set by a link to a next page.
	limited, linked bool
}

// replyKeys are the members in which ArcGIS, WFS and OGC API services say so.
var replyKeys = []string{"exceededTransferLimit", "properties", "numberMatched", "totalFeatures", "links", "next"}

func (r *reply) note(key string, v value.Value) {
	switch key {
	case "exceededTransferLimit":
		r.limited = r.limited || v.Text == "true"
	case "properties":
		r.note("exceededTransferLimit", v.Get("exceededTransferLimit"))
	case "numberMatched", "totalFeatures":
		n, _ := strconv.ParseInt(v.Text, 10, 64) // WFS may say "unknown"
		r.matched = max(r.matched, n)
	case "links":
		r.linked = r.linked || v.Kind == value.List && slices.ContainsFunc(v.Items, func(link value.Value) bool { return link.Get("rel").Text == "next" })
	case "next":
		r.linked = r.linked || v.Kind == value.String && v.Text != ""
	}
}

// check fails if the reply says that there is more than its records.
func (r reply) check(records int64) error {
	var says string
	switch {
	case r.limited:
		says = "has exceededTransferLimit"
	case r.matched > records:
		says = fmt.Sprintf("has %d of the %d features that match", records, r.matched)
	case r.linked && r.matched == 0:
		says = "links to a next page"
	default:
		return nil
	}
	return fmt.Errorf("the reply is cut short: it %s, and the other features would count as deleted; "+
		"fetch them all, or set AllowPartial if other files hold them", says)
}

// skip passes over a member that holds no records.
func (w *walker) skip(key string) error {
	if !slices.Contains(replyKeys, key) {
		return w.Skip()
	}
	v, err := w.Value()
	w.reply.note(key, v)
	return err
}
