package sparksql

import "encoding/json"

// This file declares the parts of DuckDB's JSON form of a bound plan that the translator reads.

type plans struct {
	Error   bool        `json:"error"`
	Message string      `json:"error_message"`
	Plans   []*operator `json:"plans"`
}

// operator is a step of a plan. Its expressions refer to its children's columns by position.
type operator struct {
	Type     string      `json:"type"`
	Children []*operator `json:"children"`
	// Expressions is a list of expressions, or for VALUES a list of rows of them.
	Expressions json.RawMessage `json:"expressions"`
	TableIndex  uint64          `json:"table_index"`
	// Projection, if not empty, picks the columns that the operator passes on.
	Projection []int `json:"projection_map"`

	Function      qualifiedName `json:"qname"`
	FunctionData  functionData  `json:"function_data"`
	Parameters    []constant    `json:"parameters"`
	ReturnedTypes []duckType    `json:"returned_types"`
	Columns       []struct {
		Index    uint64            `json:"index"`
		Children []json.RawMessage `json:"child_indexes"`
	} `json:"column_indexes"`
	ProjectedInput []int  `json:"projected_input"`
	Ordinality     string `json:"source_ordinality"`

	EmptyTypes    []duckType `json:"return_types"`
	EmptyBindings []binding  `json:"bindings"`
	CTEIndex      uint64     `json:"cte_index"`

	JoinType        string      `json:"join_type"`
	Conditions      []condition `json:"conditions"`
	Condition       *expression `json:"condition"`
	LeftProjection  []int       `json:"left_projection_map"`
	RightProjection []int       `json:"right_projection_map"`
	MarkIndex       uint64      `json:"mark_index"`

	Groups            []*expression `json:"groups"`
	GroupingSets      [][]int       `json:"grouping_sets"`
	GroupingFunctions [][]int       `json:"grouping_functions"`
	GroupIndex        uint64        `json:"group_index"`
	AggregateIndex    uint64        `json:"aggregate_index"`
	GroupingsIndex    uint64        `json:"groupings_index"`
	WindowIndex       uint64        `json:"window_index"`
	UnnestIndex       uint64        `json:"unnest_index"`

	DistinctTargets []*expression `json:"distinct_targets"`
	DistinctOrder   orderBy       `json:"order_by"`
	Orders          []ordering    `json:"orders"`
	OrderProjection []int         `json:"projections"`
	Limit           limit         `json:"limit_val"`
	Offset          limit         `json:"offset_val"`
	All             bool          `json:"setop_all"`
}

// condition compares a value of each side of a join. Without Right, Left is a condition on both sides' columns.
type condition struct {
	Left       *expression `json:"left"`
	Right      *expression `json:"right"`
	Comparison string      `json:"comparison"`
}

type limit struct {
	Type string `json:"type"`
	Rows uint64 `json:"constant_integer"`
}

type orderBy struct {
	Orders []ordering `json:"orders"`
}

type ordering struct {
	Direction  string      `json:"type"`
	Nulls      string      `json:"null_order"`
	Expression *expression `json:"expression"`
}

// binding names a column, where DuckDB has not replaced the name with a position.
type binding struct {
	Table  uint64 `json:"table_index"`
	Column int    `json:"column_index"`
}

type qualifiedName struct {
	Path []string `json:"path"`
}

func (q qualifiedName) name() string {
	if len(q.Path) == 0 {
		return ""
	}
	return q.Path[len(q.Path)-1]
}

type functionData struct {
	Table   string `json:"table"`
	TryCast bool   `json:"try_cast"`
}

type expression struct {
	Class        string        `json:"expression_class"`
	Type         string        `json:"type"`
	Alias        string        `json:"alias"`
	Returns      duckType      `json:"return_type"`
	Children     []*expression `json:"children"`
	Child        *expression   `json:"child"`
	Index        int           `json:"index"`
	Binding      binding       `json:"binding"`
	Value        constant      `json:"value"`
	Function     qualifiedName `json:"qname"`
	FunctionData functionData  `json:"function_data"`

	Cases []struct {
		When *expression `json:"when_expr"`
		Then *expression `json:"then_expr"`
	} `json:"case_checks"`
	Else *expression `json:"else_expr"`

	Body           *expression `json:"lambda_expr"`
	ParameterCount int         `json:"parameter_count"`

	AggregateType string      `json:"aggregate_type"`
	StateExport   string      `json:"state_export"`
	Filter        *expression `json:"filter"`
	OrderBy       orderBy     `json:"order_bys"`

	Partitions     []*expression `json:"partitions"`
	Orders         []ordering    `json:"orders"`
	ArgumentOrders []ordering    `json:"arg_orders"`
	WindowFilter   *expression   `json:"filters"`
	Distinct       bool          `json:"distinct"`
	IgnoreNulls    bool          `json:"ignore_nulls"`
	Start          string        `json:"start"`
	End            string        `json:"end"`
	StartOffset    *expression   `json:"start_expr"`
	EndOffset      *expression   `json:"end_expr"`
	Exclude        string        `json:"exclude_clause"`
}

type constant struct {
	Type  duckType        `json:"type"`
	Null  bool            `json:"is_null"`
	Value json.RawMessage `json:"value"`
}

type duckType struct {
	ID   string `json:"id"`
	Info struct {
		Alias     string    `json:"alias"`
		Width     int       `json:"width"`
		Scale     int       `json:"scale"`
		Collation string    `json:"collation"`
		Element   *duckType `json:"child_type"`
		Members   []struct {
			Name string   `json:"first"`
			Type duckType `json:"second"`
		} `json:"child_types"`
	} `json:"type_info"`
}
