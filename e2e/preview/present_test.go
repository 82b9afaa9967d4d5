package preview

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	rendered "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/run/preview/diff"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

const markup = "</code></td><script>document.title='run'</script><img src=x onerror=alert(1)>\n\n```\n# [PWNED](http://a.example) @all \x1b[2J"

// hostileDiff has markup in values, a column, a description, a check and an error.
func hostileDiff(t *testing.T) diff.Result {
	column, into := sqltext.Name("<img/src=PWNED>"), keyed("t", "id")
	l := harness.Of(t, blocks.Transform{SQL: fmt.Sprintf("SELECT range AS id, %s AS %s FROM range(2)", sqltext.Text(markup), column), Into: into})
	l.Run()
	into.Description = markup
	l.Use(blocks.Transform{SQL: fmt.Sprintf("SELECT range AS id, %s || 'x' AS %s FROM range(1, 3)", sqltext.Text(markup), column), Into: into},
		blocks.Validate{From: "t", Into: keyed("checked"), Checks: []check.Check{check.SQL(markup, "id > 1").Fail()}},
		blocks.Transform{SQL: "SELECT CASE WHEN id > 0 THEN error(" + column + ") ELSE id END AS n FROM t", Into: keyed("broken")})
	result, err := tryDiff(t, l, sampled)
	require.NoError(t, err)
	require.Error(t, result.Err())
	return result
}

// requireOnlyText returns the texts of the elements, by their tags. Every text of the user's must lie in one of the holders.
func requireOnlyText(t *testing.T, page string, holders ...string) map[string][]string {
	t.Helper()
	document, err := html.Parse(strings.NewReader(page))
	require.NoError(t, err)
	texts, found := map[string][]string{}, 0
	for node := range document.Descendants() {
		if node.Type == html.TextNode {
			if texts[node.Parent.Data] = append(texts[node.Parent.Data], node.Data); strings.Contains(node.Data, "PWNED") {
				require.Contains(t, holders, node.Parent.Data, node.Data)
				found++
			}
			continue
		}
		require.NotContains(t, []string{"script", "img", "link"}, node.Data)
		for _, a := range node.Attr {
			require.NotRegexp(t, "^(on|src)", a.Key)
			require.True(t, a.Key != "href" || strings.HasPrefix(a.Val, "#table-"), a.Val)
		}
	}
	require.Greater(t, found, 10)
	return texts
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	result := hostileDiff(t)
	t.Run("terminal", func(t *testing.T) {
		var text strings.Builder
		diff.Text(&text, result)
		require.NotContains(t, text.String(), "\x1b")
		require.NotContains(t, text.String(), "\n# ")
	})
	t.Run("Markdown", func(t *testing.T) {
		var comment, page bytes.Buffer
		diff.Markdown(&comment, result)
		require.NoError(t, goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(rendered.WithUnsafe())).Convert(comment.Bytes(), &page))
		require.Empty(t, requireOnlyText(t, page.String(), "code")["h1"])
	})
	t.Run("browser", func(t *testing.T) {
		var page bytes.Buffer
		require.NoError(t, diff.Page(&page, result))
		path := filepath.Join(t.TempDir(), "diff.html")
		require.NoError(t, os.WriteFile(path, page.Bytes(), 0o666))
		texts := requireOnlyText(t, testenv.Browse(t, path), "bdi", "p")
		require.Equal(t, []string{result.Headline()}, texts["h1"])
		require.Equal(t, result.Headline(), texts["title"][0])
		require.Subset(t, texts["h4"], []string{"Columns that differ", "1 row updated", "1 row inserted", "1 row deleted"})
		require.Subset(t, texts["bdi"], []string{markup, markup + "x"})
	})
}

func TestMarkdownFitsAComment(t *testing.T) {
	var result diff.Result
	for i := range 500 {
		samples := &diff.Samples{Columns: []string{"c"}, Inserted: [][]*string{{new(strings.Repeat("<", 200))}}}
		result.Tables = append(result.Tables, diff.Table{Table: fmt.Sprint("t", i), Status: diff.New, Samples: samples})
	}
	var comment strings.Builder
	diff.Markdown(&comment, result)
	require.Less(t, comment.Len(), 64_000)
	for _, want := range []string{"500 tables would change", "and 400 more", "Left out for lack of room"} {
		require.Contains(t, comment.String(), want)
	}
}
