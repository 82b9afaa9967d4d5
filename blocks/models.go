package blocks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/block/transform"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/definition"
	"github.com/atlas/atlas/internal/sql/model"
)

// Models makes a Transform block of each .sql file in a folder. A file holds one SELECT, after an optional header in YAML:
//
//	/*---
//	key: customer
//	description: What each customer has bought.
//	---*/
//	SELECT customer, sum($net(price, tax)) AS spent FROM silver.orders WHERE price >= $min_price GROUP BY customer
//
// The file gold/totals.sql writes the table gold.totals, unless its header has a name. A file macros/net.sql is the macro $net.
type Models struct {
	// Files is usually an embed.FS, so that the binary needs nothing beside it.
	Files fs.FS
	// Dir is the folder within Files. The default is "models".
	Dir    string
	Params []Parameter
}

// Parameter is a value that models and macros use as $name. It is always a constant to SQL, whatever text it holds.
type Parameter struct {
	name, constant string
}

// Param returns a Parameter. A time is a TIMESTAMPTZ, a float64 a DOUBLE, and a slice a list, for use as in `country IN $countries`.
func Param[T string | bool | int | int64 | float64 | time.Time | []string | []int | []int64](name string, value T) Parameter {
	list := func(items []string) string { return "[" + sqltext.List(items) + "]" }
	var constant string
	switch v := any(value).(type) {
	case []string:
		return Parameter{name, list(sqltext.Map(v, sqltext.Text))}
	case []int:
		return Parameter{name, list(sqltext.Map(v, strconv.Itoa))}
	case []int64:
		return Parameter{name, list(sqltext.Map(v, func(n int64) string { return strconv.FormatInt(n, 10) }))}
	case string:
		constant = sqltext.Text(v)
	case float64:
		constant = "CAST('" + strconv.FormatFloat(v, 'g', -1, 64) + "' AS DOUBLE)"
	case time.Time:
		constant = "TIMESTAMPTZ '" + v.UTC().Format("2006-01-02 15:04:05.999999") + "+00'"
	case bool:
		constant = strconv.FormatBool(v)
	default:
		// A bare number would be the position of a column in ORDER BY.
		constant = fmt.Sprintf("CAST(%d AS BIGINT)", v)
		if _, err := strconv.ParseInt(fmt.Sprint(v), 10, 32); err == nil {
			constant = fmt.Sprintf("CAST(%d AS INTEGER)", v)
		}
	}
	// The brackets keep it apart from what stands before it: a minus sign, or another text.
	return Parameter{name, "(" + constant + ")"}
}

// Definition implements pipeline.Block.
func (b Models) Definition() definition.Block { return step.Group{Name: "models", Blocks: b.load} }

func (b Models) load() ([]step.Block, error) {
	if b.Files == nil {
		return nil, errors.New("it has no Files")
	}
	params := map[string]string{}
	for _, p := range b.Params {
		if err := model.CheckName(p.name); err != nil {
			return nil, fmt.Errorf("its Params: %w", err)
		}
		if params[p.name] != "" {
			return nil, fmt.Errorf("its Params have %s twice", p.name)
		}
		params[p.name] = p.constant
	}
	models, err := model.Load(b.Files, cmp.Or(b.Dir, "models"), params)
	return sqltext.Map(models, func(m model.Model) step.Block {
		return compiler{"transform", func(ctx context.Context, parser engine.Parser) (step.Task, error) {
			return transform.NewModel(ctx, parser, m)
		}}
	}), err
}
