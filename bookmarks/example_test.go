package bookmarks_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/atlas/atlas/bookmarks"
)

// Another tool has processed bronze.orders up to version 31. With this bookmark, the pipeline's first run starts at 32.
func Example() {
	ctx := context.Background()
	lake, err := os.MkdirTemp("", "lake-") // or gs://bucket/prefix
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(lake)

	marks, err := bookmarks.Read(ctx, lake, "shop")
	if err != nil {
		log.Panic(err)
	}
	if err := marks.Advance(ctx, map[string]int64{"bronze.orders": 31}); err != nil {
		log.Panic(err)
	}

	// A Set does not follow later changes, its own included.
	marks, err = bookmarks.Read(ctx, lake, "shop")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(marks.Versions)
	// Output: map[bronze.orders:31]
}
