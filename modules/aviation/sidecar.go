package aviation

import (
	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
)

var (
	runwaysSidecar   = keyed("silver.runways", "id")
	airfieldsSidecar = keyed("gold.airfields", "airport_ident")
	navaidsSidecar   = keyed("gold.navaids", "id")

	// The join in gold.navaids leaves these out without a word. The provider's files are at fault, not the run.
	navaidCountriesSidecar = keyed("bronze.navaids", "id",
		check.SQL("its country is known", "EXISTS (SELECT 1 FROM bronze.countries c WHERE c.code = navaids.iso_country)").Warn())
)

func keyed(table, key string, more ...check.Check) blocks.Sidecar {
	return blocks.Sidecar{From: table, Checks: append([]check.Check{check.MinRows(1), check.NotNull(key), check.Unique(key)}, more...)}
}
