package policyedit

import (
	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/internal/attest/policyfile"
)

// guide holds the comment above each top-level key of a new policy.
var guide = map[string]string{
	"version":    "An Argos policy. The argos commands that edit it keep your comments.",
	"level":      "The lowest level accepted: development, host or measured.",
	"references": "The software that a machine may run. Add more with `argos policy add`.",
	"machines":   "The TPMs that may attest. Add them with `argos enroll`.",
	"datasets":   "The data that may be served. Add it with `argos policy pin`.",
}

// New returns the commented text of a policy with one reference.
func New(level string, reference policyfile.Reference) ([]byte, error) {
	doc := &policyfile.Document{
		Version:    policyfile.Version,
		Level:      level,
		References: []policyfile.Reference{reference},
	}
	doc.Normalize()
	if err := doc.Validate(); err != nil {
		return nil, err
	}

	var tree yaml.Node
	if err := tree.Encode(doc); err != nil {
		return nil, err
	}
	for i := 0; i < len(tree.Content); i += 2 {
		tree.Content[i].HeadComment = guide[tree.Content[i].Value]
	}
	return policyfile.Encode(&tree)
}
