package datasetbuild

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/normalize"
)

// ErrHashRule means that a set's format and its rule disagree on whether it holds password hashes.
var ErrHashRule = errors.New("a list of password hashes takes the format hibp, and no rule for normalising")

// ImportSet returns the import of a private set. It keeps the previous version's salt, or draws one.
func ImportSet(options importer.SetOptions) (Import, error) {
	hashFormat := strings.EqualFold(options.Items.Format, items.HIBP)
	if hashFormat && cmp.Or(options.Items.Rule, normalize.None) == normalize.None {
		options.Items.Rule = normalize.HIBP
	}
	if hashRule := options.Items.Rule == normalize.HIBP; hashFormat != hashRule {
		return nil, ErrHashRule
	}

	return func(job *importer.Job, previous dataset.Summary) (*dataset.State, error) {
		options.Salt = previous.Salt
		if options.Salt == (dataset.Salt{}) {
			rand.Read(options.Salt[:])
		}
		return job.Set(options)
	}, nil
}
