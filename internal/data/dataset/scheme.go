package dataset

// A Scheme says which PIR scheme serves a Keyed or an Indexed dataset. It is part of the header, so
// all shards and replicas agree on it, and a server cannot choose another.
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

// A SchemeChooser picks the scheme once all records are written. It gets the header with its counts,
// and the bytes that the records take with their keys and lengths.
type SchemeChooser func(h Header, size uint64) Scheme

// Version 2 of the header has the fields of version 1, and one more flag. Only a header that sets the
// flag has that version, so every other stays readable by programs that know only the first.
const (
	firstVersion = 1
	scanVersion  = 2

	flagRepeats = 1 << 0
	flagScan    = 1 << 1
)

func (h *Header) version() uint8 {
	if h.Scheme == Scan {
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
	return h.Scheme == Fold || h.Scheme == Scan && (h.Kind == Keyed || h.Kind == Indexed)
}
