package bound

import (
	"bytes"
	"encoding/json"
	"math/big"
)

// Operator is a step of a plan. Its expressions refer to its children's columns by position.
type Operator struct {
	Type     string      `json:"type"`
	Children []*Operator `json:"children"`
	// Expressions is a list of expressions, or for VALUES a list of rows of them.
	Expressions json.RawMessage `json:"expressions"`
	TableIndex  uint64          `json:"table_index"`
	// Projection, if not empty, picks the columns that the operator passes on.
	Projection []int `json:"projection_map"`

	Function        QualifiedName     `json:"qname"`
	FunctionData    FunctionData      `json:"function_data"`
	Parameters      []Constant        `json:"parameters"`
	ReturnedTypes   []Type            `json:"returned_types"`
	Names           []string          `json:"names"`
	Columns         []ColumnIndex     `json:"column_indexes"`
	NamedParameters []json.RawMessage `json:"named_parameters"`
	ProjectedInput  []int             `json:"projected_input"`
	Ordinality      string            `json:"source_ordinality"`

	EmptyTypes    []Type        `json:"return_types"`
	EmptyBindings []Binding     `json:"bindings"`
	CTEIndex      uint64        `json:"cte_index"`
	ChunkTypes    []Type        `json:"chunk_types"`
	UnionAll      bool          `json:"union_all"`
	KeyTargets    []*Expression `json:"key_targets"`

	JoinType        string      `json:"join_type"`
	Conditions      []Condition `json:"conditions"`
	Condition       *Expression `json:"condition"`
	LeftProjection  []int       `json:"left_projection_map"`
	RightProjection []int       `json:"right_projection_map"`
	MarkIndex       uint64      `json:"mark_index"`
	// Correlated are the values of a join's left side that its right side reads.
	Correlated   []*Expression `json:"duplicate_eliminated_columns"`
	DelimFlipped bool          `json:"delim_flipped"`

	Groups            []*Expression `json:"groups"`
	GroupingSets      [][]int       `json:"grouping_sets"`
	GroupingFunctions [][]int       `json:"grouping_functions"`
	GroupIndex        uint64        `json:"group_index"`
	AggregateIndex    uint64        `json:"aggregate_index"`
	GroupingsIndex    uint64        `json:"groupings_index"`
	WindowIndex       uint64        `json:"window_index"`
	UnnestIndex       uint64        `json:"unnest_index"`

	DistinctTargets []*Expression `json:"distinct_targets"`
	DistinctOrder   OrderBy       `json:"order_by"`
	Orders          []Ordering    `json:"orders"`
	OrderProjection []int         `json:"projections"`
	Limit           Limit         `json:"limit_val"`
	Offset          Limit         `json:"offset_val"`
	All             bool          `json:"setop_all"`
}

// Uses counts the references to a CTE in the operator and below it.
func (op *Operator) Uses(cte uint64) (uses int) {
	if op.Type == "LOGICAL_CTE_REF" && op.CTEIndex == cte {
		return 1
	}
	for _, child := range op.Children {
		uses += child.Uses(cte)
	}
	return uses
}

// ColumnIndex is a column that a scan reads, or with Children, parts of it.
type ColumnIndex struct {
	Index    uint64            `json:"index"`
	Children []json.RawMessage `json:"child_indexes"`
}

// Condition compares a value of each side of a join. Without Right, Left is a condition on both sides' columns.
type Condition struct {
	Left       *Expression `json:"left"`
	Right      *Expression `json:"right"`
	Comparison string      `json:"comparison"`
}

// Limit is the number of rows of a LIMIT or an OFFSET.
type Limit struct {
	Type string `json:"type"`
	Rows uint64 `json:"constant_integer"`
}

// OrderBy is an ORDER BY inside a call or a DISTINCT ON.
type OrderBy struct {
	Orders []Ordering `json:"orders"`
}

// Ordering is one key of an ORDER BY.
type Ordering struct {
	Direction  string      `json:"type"`
	Nulls      string      `json:"null_order"`
	Expression *Expression `json:"expression"`
}

// Binding names a column, where DuckDB has not replaced the name with a position.
type Binding struct {
	Table  uint64 `json:"table_index"`
	Column int    `json:"column_index"`
}

// QualifiedName is a function's name, after its catalog and schema.
type QualifiedName struct {
	Path []string `json:"path"`
}

// Name returns the last part of the path, or "" if there is none.
func (q QualifiedName) Name() string {
	if len(q.Path) == 0 {
		return ""
	}
	return q.Path[len(q.Path)-1]
}

// FunctionData is what binding has added to a scan or a cast.
type FunctionData struct {
	Schema  string `json:"schema"`
	Table   string `json:"table"`
	TryCast bool   `json:"try_cast"`
}

// Expression computes a value. Its Class and Type say which other fields are set.
type Expression struct {
	Class        string        `json:"expression_class"`
	Type         string        `json:"type"`
	Alias        string        `json:"alias"`
	Returns      Type          `json:"return_type"`
	Children     []*Expression `json:"children"`
	Child        *Expression   `json:"child"`
	Index        int           `json:"index"`
	Binding      Binding       `json:"binding"`
	Value        Constant      `json:"value"`
	Function     QualifiedName `json:"qname"`
	FunctionData FunctionData  `json:"function_data"`
	// NamedArguments name the last of the children.
	NamedArguments []string `json:"named_arguments"`

	Cases []struct {
		When *Expression `json:"when_expr"`
		Then *Expression `json:"then_expr"`
	} `json:"case_checks"`
	Else *Expression `json:"else_expr"`

	Body           *Expression `json:"lambda_expr"`
	ParameterCount int         `json:"parameter_count"`

	AggregateType string      `json:"aggregate_type"`
	StateExport   string      `json:"state_export"`
	Filter        *Expression `json:"filter"`
	OrderBy       OrderBy     `json:"order_bys"`

	Partitions     []*Expression `json:"partitions"`
	Orders         []Ordering    `json:"orders"`
	ArgumentOrders []Ordering    `json:"arg_orders"`
	WindowFilter   *Expression   `json:"filters"`
	Distinct       bool          `json:"distinct"`
	IgnoreNulls    bool          `json:"ignore_nulls"`
	Start          string        `json:"start"`
	End            string        `json:"end"`
	StartOffset    *Expression   `json:"start_expr"`
	EndOffset      *Expression   `json:"end_expr"`
	Exclude        string        `json:"exclude_clause"`
}

// Constant is a value, whose JSON form depends on its type.
type Constant struct {
	Type  Type            `json:"type"`
	Null  bool            `json:"is_null"`
	Value json.RawMessage `json:"value"`
}

// Unscaled reads an integer, or the digits of a decimal. A large one comes in two halves.
func (c Constant) Unscaled() (*big.Int, error) {
	var halves struct {
		Upper int64
		Lower uint64
	}
	if !bytes.HasPrefix(c.Value, []byte("{")) {
		err := json.Unmarshal(c.Value, &halves.Upper)
		return big.NewInt(halves.Upper), err
	}
	err := json.Unmarshal(c.Value, &halves)
	n := big.NewInt(halves.Upper)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(halves.Lower)), err
}

// Type is one of DuckDB's types.
type Type struct {
	ID   string `json:"id"`
	Info struct {
		Alias     string   `json:"alias"`
		Width     int      `json:"width"`
		Scale     int      `json:"scale"`
		Collation string   `json:"collation"`
		Element   *Type    `json:"child_type"`
		Members   []Member `json:"child_types"`
		Size      int      `json:"size"`
		Values    []string `json:"values"`
	} `json:"type_info"`
}

// Member is a part of a struct.
type Member struct {
	Name string `json:"first"`
	Type Type   `json:"second"`
}
