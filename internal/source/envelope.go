package source

// Enveloped is a Source whose records may be Debezium's messages.
type Enveloped interface {
	// Debezium returns the source of the changes in them, unless its format cannot hold any. order lists the paths
	// in a message, such as "source.ts_ms", that become columns. Without any, PositionColumn does.
	Debezium(order []string) (Source, bool)
}

// The columns that such a change gets beside its own, and the operation of a deletion.
const (
	OperationColumn = "__debezium_op"
	PositionColumn  = "__debezium_position"
	DeleteOperation = "d"
)
