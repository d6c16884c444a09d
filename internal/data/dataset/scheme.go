package dataset

// A Scheme says which PIR scheme serves a Keyed, an Indexed or a Hashes dataset. It is part of the
// header, so all shards and replicas agree on it, and a server cannot choose another.
type Scheme uint8

const (
	Fold Scheme = iota // rlwe-fold/1, and the value in every other kind of dataset
	Scan               // rlwe-scan/1
)

func (s Scheme) String() string {
	if s == Scan {
		return "scan"
	}
	return "fold"
}

// SchemeNamed is the inverse of [Scheme.String].
func SchemeNamed(name string) (scheme Scheme, known bool) {
	for _, scheme := range []Scheme{Fold, Scan} {
		if scheme.String() == name {
			return scheme, true
		}
	}
	return Fold, false
}

// A SchemeChooser picks the scheme once all records are written. It gets the header with its counts,
// and the bytes that the records take with their keys and lengths.
type SchemeChooser func(h Header, size uint64) Scheme

// Version 2 of the header adds a flag, and version 3 the details and the kinds after Table. A header
// has the lowest version that can express it, so that it stays readable by as many programs as can be.
const (
	firstVersion   = 1
	scanVersion    = 2
	detailsVersion = 3

	flagRepeats = 1 << 0
	flagScan    = 1 << 1
)

func (h *Header) version() uint8 {
	switch {
	case h.Kind > Table || len(h.Details) > 0:
		return detailsVersion
	case h.Scheme == Scan:
		return scanVersion
	}
	return firstVersion
}

func (h *Header) flags() (flags uint8) {
	if h.Repeats {
		flags |= flagRepeats
	}
	if h.Scheme == Scan {
		flags |= flagScan
	}
	return flags
}

func (h *Header) setFlags(flags uint8) {
	h.Repeats = flags&flagRepeats != 0
	if flags&flagScan != 0 {
		h.Scheme = Scan
	}
}

func (h *Header) suitsScheme() bool {
	switch h.Kind {
	case Keyed, Indexed:
		return h.Scheme == Fold || h.Scheme == Scan
	case Hashes:
		return h.Scheme == Scan
	}
	return h.Scheme == Fold
}
