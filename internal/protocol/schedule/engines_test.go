package schedule_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

func TestFlagsChooseEnginesOverTheEnvironment(t *testing.T) {
	const a, b = "sc://a:1", "sc://[::1]:2/;use_ssl=true"
	for _, c := range []struct{ flags, variable, want []string }{
		{nil, nil, []string{"duckdb", "duckdb"}},
		{[]string{a}, nil, []string{a, a}},
		{[]string{"x=" + b}, nil, []string{b, "duckdb"}},
		{[]string{"x=duckdb", a, b}, nil, []string{"duckdb", b}},
		{[]string{"x=duckdb"}, []string{a, "x=" + b}, []string{"duckdb", a}},
		{[]string{"duckdb"}, []string{a, "x=" + b}, []string{"duckdb", "duckdb"}},
	} {
		flags, err := schedule.ParseEngines(c.flags)
		require.NoError(t, err)
		variable, err := schedule.ParseEngines(c.variable)
		require.NoError(t, err)
		// Steps are handed the values.
		e, err := schedule.ParseEngines(flags.Over(variable).Values())
		require.NoError(t, err)
		assert.Equal(t, c.want, []string{e.Of("x"), e.Of("y")}, "%q over %q", c.flags, c.variable)
	}
}

func TestABadEngineIsRefusedAndNotRepeated(t *testing.T) {
	for value, want := range map[string]string{
		"":                       "must be duckdb or sc://HOST:PORT",
		"secret":                 "must be duckdb or sc://HOST:PORT",
		"sc://secret":            "must be duckdb or sc://HOST:PORT",
		"sc://h:99999":           "must be duckdb or sc://HOST:PORT",
		"x=secret":               "must be duckdb or sc://HOST:PORT",
		"sc://h:1/;x=secret":     "takes one parameter",
		"sc://h:1/;Token=secret": "ATLAS_SPARK_TOKEN",
		"x=sc://u:secret@h:1":    "ATLAS_SPARK_TOKEN",
	} {
		_, err := schedule.ParseEngines([]string{value})
		require.ErrorContains(t, err, want, value)
		assert.Equal(t, fault.Usage, fault.Of(err))
		assert.NotContains(t, err.Error(), "secret")
	}
}
