package dataset

import (
	"errors"
	"fmt"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/datasetbuild"
	"github.com/argos/argos/internal/data/hibp"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/table"
)

// A Kind says what a dataset is for, and how to make it from its source. It is one of
// this package's types. Their fields take the values of the flags of "argos dataset build".
type Kind interface {
	// plan returns a build with its Kind and its Import.
	plan(reading table.Options) (*datasetbuild.Build, error)
}

// A Lookup is a table whose rows pir.Get fetches by key.
type Lookup struct {
	// Key is the column to look rows up by.
	Key string
	// Columns chooses and orders the others. The default is all of them.
	Columns []string
	// Match is "ip" or "domain" for a list whose rows cover networks or domains. It takes no
	// Normalize, its scheme is "scan", and a plain list or a hosts file needs no Key.
	Match string
	// Normalize is the rule for keys, which clients then follow: "lower", "email" or
	// "phone". Region is the country of phone numbers that have no country code, such as "GB".
	Normalize, Region string
	// Duplicates says which to keep of the rows that share a key: "first", "last" or
	// "all". By default they are an error.
	Duplicates string
	// SkipInvalid leaves out the rows whose key is empty or does not suit the rule.
	SkipInvalid bool
	// Scheme is "fold", which moves the fewest bytes, or "scan", which is many times faster
	// from a few megabytes on. The default is the previous version's, or else "fold".
	Scheme string
}

func (l Lookup) plan(reading table.Options) (*datasetbuild.Build, error) {
	if l.Match != "" && l.Scheme == dataset.Fold.String() {
		return nil, errors.New("a list of networks or domains is always served by the scheme scan")
	}
	reading.Columns = l.Columns
	options := importer.KeyedOptions{
		Table:       reading,
		Key:         l.Key,
		Match:       l.Match,
		Rule:        l.Normalize,
		Region:      l.Region,
		Duplicates:  importer.Duplicates(l.Duplicates),
		SkipInvalid: l.SkipInvalid,
	}
	return planPIR(options.Kind(), l.Scheme, func(job *importer.Job) (*dataset.State, error) {
		return job.Keyed(options)
	})
}

// Records are binary records of one size, which pir.GetIndex fetches by position.
type Records struct {
	// Size is the bytes in each.
	Size int
	// Scheme is as in [Lookup].
	Scheme string
}

func (r Records) plan(reading table.Options) (*datasetbuild.Build, error) {
	if reading.Rows != nil {
		return nil, errors.New("binary records come from a file or a Reader, not from Rows")
	}
	return planPIR(dataset.Indexed, r.Scheme, func(job *importer.Job) (*dataset.State, error) {
		return job.Indexed(r.Size)
	})
}

func planPIR(
	kind dataset.Kind, scheme string, read func(*importer.Job) (*dataset.State, error),
) (*datasetbuild.Build, error) {
	named, known := dataset.SchemeNamed(scheme)
	if !known && scheme != "" {
		return nil, fmt.Errorf("unknown scheme %q: want fold or scan", scheme)
	}
	run := func(job *importer.Job, previous dataset.Summary) (*dataset.State, error) {
		job.ChooseScheme = func(dataset.Header, uint64) dataset.Scheme {
			if known {
				return named
			}
			return previous.Header.Scheme
		}
		return read(job)
	}
	return &datasetbuild.Build{Kind: kind, Import: run}, nil
}

// Passwords is the list of Have I Been Pwned, for private checks of passwords. Its source
// is one file of hashes, or the Path of a folder of range files.
type Passwords struct {
	// MinCount leaves out the hashes that were seen fewer times.
	MinCount uint64
	// Partial accepts files that are missing or cut off, whose passwords then seem not to be breached.
	Partial bool
}

func (p Passwords) plan(reading table.Options) (*datasetbuild.Build, error) {
	if reading.Rows != nil {
		return nil, errors.New("a list of passwords comes from a file, a folder or a Reader, not from Rows")
	}
	options := hibp.Options{MinCount: p.MinCount, Partial: p.Partial, Text: reading}
	run := func(job *importer.Job, _ dataset.Summary) (*dataset.State, error) { return job.Hashes(options) }
	return &datasetbuild.Build{Kind: dataset.Hashes, Import: run}, nil
}

// A Set is a private set for psi.Match. Its files hold the items and the salt that hides
// them, so only their owner can read them. The first version draws the salt, and later ones keep it.
type Set struct {
	// Keys are the columns that hold items. A list, a contact export and rows of one column need none.
	Keys []string
	// Labels are the columns that a client gets with a match.
	Labels []string
	// Format is "lines", "csv", "tsv", "jsonl", "vcard" or, for password hashes, "hibp". By
	// default it follows from the fields above, the source's Path and its first line.
	Format string
	// These are as in [Lookup]. An item that repeats with the same labels counts once.
	Normalize, Region, Duplicates string
	SkipInvalid                   bool
}

func (s Set) plan(reading table.Options) (*datasetbuild.Build, error) {
	if rows := reading.Rows; rows != nil && len(rows.Names) == 1 && len(s.Keys) == 0 {
		s.Keys = rows.Names
	}
	run, err := datasetbuild.ImportSet(importer.SetOptions{
		Duplicates: importer.Duplicates(s.Duplicates),
		Items: items.Options{
			Table:       reading,
			Format:      s.Format,
			Keys:        s.Keys,
			Labels:      s.Labels,
			Rule:        s.Normalize,
			Region:      s.Region,
			SkipInvalid: s.SkipInvalid,
		},
	})
	if err != nil {
		return nil, err
	}
	return &datasetbuild.Build{Kind: dataset.Set, Import: run}, nil
}

// A Table holds numbers for the circuits of fhe.Run. It is authenticated, but not hidden from clients.
type Table struct {
	// Columns chooses and orders the columns. The default is all of them.
	Columns []string
	// Decimal is the decimal mark, "point" or "comma", for a source that leaves it in doubt.
	Decimal string
	// Round, if set, is the most decimal places to keep. By default numbers are kept exactly.
	Round *int
	// SkipMissing leaves out the rows that lack a value, with a warning.
	SkipMissing bool
}

func (t Table) plan(reading table.Options) (*datasetbuild.Build, error) {
	reading.Columns = t.Columns
	reading.Decimal = t.Decimal
	options := importer.TableOptions{Table: reading, SkipMissing: t.SkipMissing}
	if t.Round != nil {
		options.Round = true
		options.Places = *t.Round
	}
	if options.Places < 0 {
		return nil, errors.New("a table cannot be rounded to fewer than 0 places")
	}
	run := func(job *importer.Job, _ dataset.Summary) (*dataset.State, error) { return job.Table(options) }
	return &datasetbuild.Build{Kind: dataset.Table, Import: run}, nil
}
