package spark

import (
	"encoding/json"
	"fmt"

	_ "github.com/apache/spark-connect-go/spark/sql/utils" // The smallest package that registers Spark Connect's messages.
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// message is a message of Spark Connect. The client library keeps their Go types to itself, and its own calls
// can neither stream, interrupt nor end a session. So requests are written in JSON, and responses read by name.
type message struct{ protoreflect.Message }

func newMessage(kind string) message {
	found, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("spark.connect." + kind))
	if err != nil {
		panic(err)
	}
	return message{found.New()}
}

func parseMessage(kind, text string) (message, error) {
	m := newMessage(kind)
	return m, protojson.Unmarshal([]byte(text), m.Interface())
}

func (m message) get(field protoreflect.Name) protoreflect.Value {
	return m.Get(m.Descriptor().Fields().ByName(field))
}

// child returns a field that is a message. One that is not set is empty.
func (m message) child(field protoreflect.Name) message { return message{m.get(field).Message()} }

func (m message) children(field protoreflect.Name) []message {
	list := m.get(field).List()
	children := make([]message, list.Len())
	for i := range children {
		children[i] = message{list.Get(i).Message()}
	}
	return children
}

func quote(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func array(items []string) string { return "[" + sqltext.List(items) + "]" }

func object(members map[string]string) string {
	encoded, _ := json.Marshal(members)
	return string(encoded)
}

func sqlRelation(query string) string { return `{"sql": {"query": ` + quote(query) + `}}` }

// sqlExpressions is a list of expressions in Spark SQL.
func sqlExpressions(expressions ...string) string {
	return array(sqltext.Map(expressions, func(e string) string { return fmt.Sprintf(`{"expressionString": {"expression": %s}}`, quote(e)) }))
}
