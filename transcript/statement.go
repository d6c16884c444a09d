package transcript

import (
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/crypto/cryptobyte"
)

const (
	maxArgs      = 32
	maxArgBytes  = 1024
	maxNameBytes = 64
	maxBlobBytes = 1 << 20
	maxShards    = 1 << 16
)

// A Launch is what the monitor ran: a program's SHA-256 and its arguments.
type Launch struct {
	Program Digest
	Args    []string
}

// Digest returns the launch measurement.
func (l Launch) Digest() Digest { return hash(labelLaunch, l.append(nil)) }

// MarshalBinary implements [encoding.BinaryMarshaler].
func (l Launch) MarshalBinary() ([]byte, error) { return marshal("launch", &l) }

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (l *Launch) UnmarshalBinary(data []byte) error { return unmarshal("launch", l, data) }

func (l *Launch) append(b []byte) []byte {
	b = append(b, l.Program[:]...)
	b = appendCount(b, len(l.Args))
	for _, arg := range l.Args {
		b = appendField(b, arg)
	}
	return b
}

func (l *Launch) read(s *cryptobyte.String) bool {
	return s.CopyBytes(l.Program[:]) &&
		readList(s, &l.Args, maxArgs, func(arg *string) bool { return readField(s, arg) })
}

// valid refuses a NUL, which would end the argument early for the program.
func (l *Launch) valid() bool {
	return len(l.Args) <= maxArgs && !slices.ContainsFunc(l.Args, func(arg string) bool {
		return len(arg) > maxArgBytes || strings.Contains(arg, "\x00")
	})
}

// A Statement is an enclave's description of one version that it serves.
type Statement struct {
	// Application and Scheme are 1 to 64 visible ASCII characters, such as "pir"
	// and the name and version of its protocol.
	Application, Scheme string
	// Layout is the scheme's public parameters, at most 1 MiB.
	Layout []byte
	// Header is the dataset's public header, at most 1 MiB. It is empty, and
	// Root is zero, when there is no dataset.
	Header []byte
	// Root is the root of the whole dataset's content, salted for a private set.
	Root Digest
	// Shard is the part of the dataset that this version holds, out of Shards.
	// They are 0 and 1 for a whole dataset, and for none.
	Shard, Shards uint32
}

// Digest returns the digest by which a request names the statement.
func (st Statement) Digest() Digest { return hash(labelStatement, st.append(nil)) }

// Commitment returns the dataset's commitment. It is computed, never stored, so
// comparing it with a pin also checks the header.
func (st Statement) Commitment() Digest { return Commit(st.Header, st.Root) }

// MarshalBinary implements [encoding.BinaryMarshaler].
func (st Statement) MarshalBinary() ([]byte, error) { return marshal("statement", &st) }

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (st *Statement) UnmarshalBinary(data []byte) error { return unmarshal("statement", st, data) }

func (st *Statement) append(b []byte) []byte {
	b = appendField(b, st.Application)
	b = appendField(b, st.Scheme)
	b = appendField(b, st.Layout)
	b = appendField(b, st.Header)
	b = append(b, st.Root[:]...)
	b = binary.BigEndian.AppendUint32(b, st.Shard)
	return binary.BigEndian.AppendUint32(b, st.Shards)
}

func (st *Statement) read(s *cryptobyte.String) bool {
	return readField(s, &st.Application) &&
		readField(s, &st.Scheme) &&
		readField(s, &st.Layout) &&
		readField(s, &st.Header) &&
		s.CopyBytes(st.Root[:]) &&
		s.ReadUint32(&st.Shard) &&
		s.ReadUint32(&st.Shards)
}

func (st *Statement) valid() bool {
	if !validName(st.Application) || !validName(st.Scheme) {
		return false
	}
	if len(st.Layout) > maxBlobBytes || len(st.Header) > maxBlobBytes {
		return false
	}
	if st.Shard >= st.Shards || st.Shards > maxShards {
		return false
	}
	if len(st.Header) == 0 { // there is no dataset
		return st.Root == Digest{} && st.Shards == 1
	}
	return true
}

func validName(name string) bool {
	return name != "" && len(name) <= maxNameBytes &&
		!strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' })
}
