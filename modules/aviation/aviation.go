// Package aviation turns the public OurAirports files into tables of airfields and navigation aids.
package aviation

import (
	"embed"
	"io/fs"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/pipeline"
)

// Pipeline reads the provider's whole files, plain or gzipped, from straight under --source.
var Pipeline = pipeline.Pipeline{
	Name:   "aviation",
	Sample: sample(),
	Alerts: pipeline.Alerts{SlackSecret: "ATLAS_SLACK_URL", WebhookSecret: "ATLAS_WEBHOOK_URL", PingSecret: "ATLAS_PING_URL"},
	Blocks: []pipeline.Block{
		ingest("runways.csv*", "bronze.runways", runwayColumns),
		ingest("airport-frequencies.csv*", "bronze.frequencies", frequencyColumns),
		ingest("navaids.csv*", "bronze.navaids", navaidColumns),
		ingest("countries.csv*", "bronze.countries", countryColumns),
		ingest("regions.csv*", "bronze.regions", regionColumns),

		blocks.Validate{
			From: "bronze.runways",
			Into: pipeline.Table{Name: "silver.runways", Key: []string{"id"}},
			Checks: []check.Check{
				check.SQL("length_ft is above 0", "length_ft > 0"),
				check.Range("le_latitude_deg", -90, 90),
				check.Range("le_longitude_deg", -180, 180),
			},
		},

		blocks.Transform{
			SQL: `
				WITH open AS (
					SELECT airport_ident, count(*) AS runways, max(length_ft) AS longest_ft
					FROM silver.runways
					WHERE closed IS NOT TRUE
					GROUP BY airport_ident
				), radio AS (
					SELECT airport_ident, count(*) AS frequencies
					FROM bronze.frequencies
					GROUP BY airport_ident
				)
				SELECT airport_ident, runways, longest_ft, coalesce(frequencies, 0) AS frequencies
				FROM open LEFT JOIN radio USING (airport_ident)`,
			Into: pipeline.Table{Name: "gold.airfields", Key: []string{"airport_ident"}},
		},
		blocks.Transform{
			SQL: `
				SELECT n.id, n.ident, n.name, n.type, c.name AS country, n.latitude_deg, n.longitude_deg
				FROM bronze.navaids n JOIN bronze.countries c ON n.iso_country = c.code`,
			Into: pipeline.Table{Name: "gold.navaids", Key: []string{"id"}},
		},

		blocks.Replicate{From: "gold.airfields", To: sink.Database{Table: "airfields"}},
		blocks.Replicate{From: "gold.navaids", To: sink.Database{Table: "navaids"}},

		runwaysSidecar, airfieldsSidecar, navaidsSidecar, navaidCountriesSidecar,
	},
}

func ingest(path, table string, columns []source.Column) blocks.Ingest {
	return blocks.Ingest{From: source.CSV{Path: path}, Into: pipeline.Table{Name: table, Key: []string{"id"}}, Columns: columns}
}

// The sample's places are invented.
//
//go:embed sample
var embedded embed.FS

func sample() fs.FS {
	files, err := fs.Sub(embedded, "sample")
	if err != nil {
		panic(err)
	}
	return files
}
