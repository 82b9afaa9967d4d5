package lake

import (
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/store"
)

var scratchName = regexp.MustCompile(`^` + scratchDir + `(\d+)-[a-z2-7]{26}/$`)

const scratchTime = "20060102150405"

// NewScratch names an unused folder of the lake, for what one step exchanges with an engine on other machines.
func NewScratch(now time.Time) string {
	return scratchDir + now.UTC().Format(scratchTime) + "-" + strings.ToLower(rand.Text()[:26])
}

// AbandonedScratch lists the scratch folders that were named before the cutoff, and not written to since.
func (l *Lake) AbandonedScratch(ctx context.Context, cutoff time.Time) ([]string, error) {
	folders, err := l.Store.List(ctx, store.Range{Prefix: scratchDir, Shallow: true, Folders: true})
	abandoned := []string{}
	for _, folder := range folders {
		match := scratchName.FindStringSubmatch(folder.Name)
		if match == nil || match[1] > cutoff.UTC().Format(scratchTime) {
			continue
		}
		files, listErr := l.Store.List(ctx, store.Range{Prefix: folder.Name})
		if err = errors.Join(err, listErr); listErr == nil && !slices.ContainsFunc(files, func(f store.Info) bool { return f.Modified.After(cutoff) }) {
			abandoned = append(abandoned, strings.TrimSuffix(folder.Name, "/"))
		}
	}
	return abandoned, err
}
