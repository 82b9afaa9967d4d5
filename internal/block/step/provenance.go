package step

import "github.com/atlas/atlas/internal/block/provenance"

// sign makes the output's next commits say which run made them, and from what.
func (o *Output) sign() {
	e := o.env
	p := provenance.Provenance{Pipeline: e.Folder.Pipeline, Mode: provenance.Alone, Revision: e.Revision, Source: o.Source}
	if e.Marks != nil {
		p.Run, p.Mode = e.RunID, e.Mode
	}
	for _, in := range e.Inputs {
		p.Inputs = append(p.Inputs, provenance.Input{Table: in.Ref.Name, Version: in.Ref.Version})
	}
	p.SetFiles(o.Files)
	o.Table.UserMetadata = p.Encode(e.Redact)
}
