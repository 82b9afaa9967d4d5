package stage

import (
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/source/value"
)

// noteReadings adds how a table's columns were read. It fails if one spelling may have meant two things.
func (p *plan) noteReadings(t *table, converters []*value.Converter) error {
	for place, reading := range value.Readings(t.header.Style, converters) {
		if reading == 0 {
			continue
		}
		name := p.columns[place].Field.Name
		p.readings[name] |= uint8(reading)
		if problem := value.Reading(p.readings[name] | p.want.Readings[name]).Contradiction(); problem != "" {
			return fault.Rejected.Errorf("%s: column %q is ambiguous beside other or earlier files: %s", t.Name, name, problem)
		}
	}
	return nil
}

// remembered returns the readings that the next delivery is held to.
func (p *plan) remembered() map[string]uint8 {
	for name, earlier := range p.want.Readings {
		if p.want.Continues || p.readings[name] == 0 {
			p.readings[name] |= earlier
		}
	}
	return p.readings
}
