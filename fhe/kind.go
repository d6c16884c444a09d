package fhe

import (
	"fmt"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/transcript"
)

// checkKind finds a dataset that was named for the wrong job. That is the caller's mistake
// and no failed check, since the header has passed the policy.
func checkKind(name string, s transcript.Statement, want dataset.Kind) error {
	if header, err := dataset.ParseHeader(s.Header, nil); err == nil && header.Kind != want {
		return fmt.Errorf("%s is a dataset of kind %s, not %s; check the name and the command", name, header.Kind, want)
	}
	return nil
}
