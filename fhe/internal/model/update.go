package model

import "github.com/argos/argos/internal/data/dataset"

// Apply returns the plan after a delta's changes, and leaves p as it is. A delta keeps the
// spec, and so the number of records. Like one from [Load], the plan must still be checked.
func (p *Plan) Apply(changes []dataset.Change) (*Plan, error) {
	data := make([]byte, p.Header().Bytes)
	copy(data, p.marshalWeights())
	for _, change := range changes {
		if change.Old == nil || change.New == nil {
			return nil, invalid("a delta adds or removes a record")
		}
		copy(data[change.New.Index*recordSize:], change.New.Value)
	}
	return parseWeights(p.Spec, data)
}
