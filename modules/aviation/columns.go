package aviation

import "github.com/atlas/atlas/blocks/source"

// Codes are text: a runway end is "09", a region "02", and Namibia "NA".
var (
	runwayColumns = []source.Column{
		{Name: "id", Type: "BIGINT"},
		{Name: "airport_ref", Type: "BIGINT"},
		{Name: "airport_ident", Type: "VARCHAR"},
		{Name: "length_ft", Type: "INTEGER"},
		{Name: "width_ft", Type: "INTEGER"},
		{Name: "surface", Type: "VARCHAR"},
		{Name: "lighted", Type: "BOOLEAN"},
		{Name: "closed", Type: "BOOLEAN"},
		{Name: "le_ident", Type: "VARCHAR"},
		{Name: "le_latitude_deg", Type: "DOUBLE"},
		{Name: "le_longitude_deg", Type: "DOUBLE"},
		{Name: "le_elevation_ft", Type: "INTEGER"},
		{Name: "le_heading_degT", Type: "DOUBLE"},
		{Name: "le_displaced_threshold_ft", Type: "INTEGER"},
		{Name: "he_ident", Type: "VARCHAR"},
		{Name: "he_latitude_deg", Type: "DOUBLE"},
		{Name: "he_longitude_deg", Type: "DOUBLE"},
		{Name: "he_elevation_ft", Type: "INTEGER"},
		{Name: "he_heading_degT", Type: "DOUBLE"},
		{Name: "he_displaced_threshold_ft", Type: "INTEGER"},
	}
	frequencyColumns = []source.Column{
		{Name: "id", Type: "BIGINT"},
		{Name: "airport_ref", Type: "BIGINT"},
		{Name: "airport_ident", Type: "VARCHAR"},
		{Name: "type", Type: "VARCHAR"},
		{Name: "description", Type: "VARCHAR"},
		{Name: "frequency_mhz", Type: "DOUBLE"},
	}
	navaidColumns = []source.Column{
		{Name: "id", Type: "BIGINT"},
		{Name: "filename", Type: "VARCHAR"},
		{Name: "ident", Type: "VARCHAR"},
		{Name: "name", Type: "VARCHAR"},
		{Name: "type", Type: "VARCHAR"},
		{Name: "frequency_khz", Type: "INTEGER"},
		{Name: "latitude_deg", Type: "DOUBLE"},
		{Name: "longitude_deg", Type: "DOUBLE"},
		{Name: "elevation_ft", Type: "INTEGER"},
		{Name: "iso_country", Type: "VARCHAR"},
		{Name: "dme_frequency_khz", Type: "INTEGER"},
		{Name: "dme_channel", Type: "VARCHAR"},
		{Name: "dme_latitude_deg", Type: "DOUBLE"},
		{Name: "dme_longitude_deg", Type: "DOUBLE"},
		{Name: "dme_elevation_ft", Type: "INTEGER"},
		{Name: "slaved_variation_deg", Type: "DOUBLE"},
		{Name: "magnetic_variation_deg", Type: "DOUBLE"},
		{Name: "usageType", Type: "VARCHAR"},
		{Name: "power", Type: "VARCHAR"},
		{Name: "associated_airport", Type: "VARCHAR"},
	}
	countryColumns = []source.Column{
		{Name: "id", Type: "BIGINT"},
		{Name: "code", Type: "VARCHAR"},
		{Name: "name", Type: "VARCHAR"},
		{Name: "continent", Type: "VARCHAR"},
		{Name: "wikipedia_link", Type: "VARCHAR"},
		{Name: "keywords", Type: "VARCHAR"},
	}
	regionColumns = []source.Column{
		{Name: "id", Type: "BIGINT"},
		{Name: "code", Type: "VARCHAR"},
		{Name: "local_code", Type: "VARCHAR"},
		{Name: "name", Type: "VARCHAR"},
		{Name: "continent", Type: "VARCHAR"},
		{Name: "iso_country", Type: "VARCHAR"},
		{Name: "wikipedia_link", Type: "VARCHAR"},
		{Name: "keywords", Type: "VARCHAR"},
	}
)
