// Command atlas runs the pipelines in modules/.
package main

import (
	"github.com/atlas/atlas/cli"
	_ "github.com/atlas/atlas/engines/spark"
	"github.com/atlas/atlas/modules/airspace"
	"github.com/atlas/atlas/modules/aviation"
)

func main() { cli.Main(aviation.Pipeline, airspace.Airfields, airspace.NoFly, airspace.Conflicts) }
