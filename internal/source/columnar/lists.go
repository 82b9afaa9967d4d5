package columnar

import (
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

func annotated(e format.SchemaElement, as deprecated.ConvertedType) bool {
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	converted, ok := e.ConvertedType.Get()
	return ok && converted == as || isList && as == deprecated.List || isMap && as == deprecated.Map
}

// restateLists rewrites two layouts that the format allows, and readers trip over, as ordinary lists: a map without
// values, and a two-level list of lists. No level of any value changes.
func (ft *footer) restateLists() {
	repeated := func(i int) bool { return i < len(ft.Schema) && ft.Schema[i].RepetitionType.V == format.Repeated }
	for i := 1; i < len(ft.Schema); i++ {
		e := &ft.Schema[i]
		if e.NumChildren.V != 1 || !repeated(i+1) || ft.Schema[i+1].NumChildren.V != 1 {
			continue
		}
		switch child := &ft.Schema[i+1]; {
		case annotated(*e, deprecated.Map):
			e.LogicalType.Value = &format.ListType{}
			e.ConvertedType.Set(deprecated.List)
			child.Name, child.LogicalType = "list", format.LogicalType{}
			child.ConvertedType.Reset()
			ft.restated = true
		case annotated(*e, deprecated.List) && repeated(i+2):
			list := format.SchemaElement{Name: "list"}
			list.RepetitionType.Set(format.Repeated)
			list.NumChildren.Set(1)
			child.RepetitionType.Set(format.Required)
			ft.Schema, ft.restated = slices.Insert(ft.Schema, i+1, list), true
		}
	}
}
