// Package vectortest keeps the files in docs/vectors true. A test works out a file's content with the Go
// client, and gives it to [Check]. What only an enclave can make comes from the file, through [Read].
package vectortest

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"

	"github.com/argos/argos/transcript"
)

// Hex is bytes that JSON holds in hexadecimal.
type Hex []byte

// MarshalText implements [encoding.TextMarshaler].
func (h Hex) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.AppendDecode(Hex{}, text)
	return err
}

// Sum returns the SHA-256 of data.
func Sum(data []byte) Hex {
	sum := sha256.Sum256(data)
	return sum[:]
}

// A Statement is a [transcript.Statement] in a file.
type Statement struct {
	Application string `json:"application"`
	Scheme      string `json:"scheme"`
	Layout      Hex    `json:"layout"`
	Header      Hex    `json:"header"`
	Root        Hex    `json:"root"`
	Shard       uint32 `json:"shard"`
	Shards      uint32 `json:"shards"`
}

// NewStatement undoes [Statement.Transcript].
func NewStatement(s transcript.Statement) Statement {
	return Statement{s.Application, s.Scheme, s.Layout, s.Header, s.Root[:], s.Shard, s.Shards}
}

// Transcript returns the statement as a client has it.
func (s Statement) Transcript() transcript.Statement {
	return transcript.Statement{
		Application: s.Application,
		Scheme:      s.Scheme,
		Layout:      s.Layout,
		Header:      s.Header,
		Root:        transcript.Digest(s.Root),
		Shard:       s.Shard,
		Shards:      s.Shards,
	}
}

// Read decodes the named file.
func Read(t *testing.T, name string, content any) {
	t.Helper()
	data, err := os.ReadFile(path(t, name))
	must(t, err)
	must(t, json.Unmarshal(data, content))
}

// Check compares the named file with content. With update it writes the file first.
func Check(t *testing.T, name string, content any, update bool) {
	t.Helper()
	var compact bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	must(t, encoder.Encode(content))
	got := escape(format(t, bytes.TrimSpace(compact.Bytes()), "")) + "\n"
	if update {
		must(t, os.WriteFile(path(t, name), []byte(got), 0o644))
	}

	want, err := os.ReadFile(path(t, name))
	must(t, err)
	gotLines := strings.SplitAfter(got, "\n")
	wantLines := strings.SplitAfter(string(want), "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if gotLines[i] != wantLines[i] {
			t.Fatalf("%s:%d: other clients rely on\n%.500s\nand this one gives\n%.500s",
				name, i+1, wantLines[i], gotLines[i])
		}
	}
}

// format breaks up only long objects and arrays, so that most cases take one line.
func format(t *testing.T, value []byte, indent string) string {
	const longestLine = 400
	if len(value) <= longestLine || !bytes.ContainsRune(value[1:], '"') || value[0] == '"' {
		return string(value)
	}

	decoder := json.NewDecoder(bytes.NewReader(value))
	_, err := decoder.Token()
	must(t, err)
	var lines []string
	for decoder.More() {
		line := indent + "  "
		if value[0] == '{' {
			name, err := decoder.Token()
			must(t, err)
			line += fmt.Sprintf("%q: ", name)
		}
		var member json.RawMessage
		must(t, decoder.Decode(&member))
		lines = append(lines, line+format(t, member, indent+"  "))
	}
	return fmt.Sprintf("%c\n%s\n%s%c", value[0], strings.Join(lines, ",\n"), indent, value[len(value)-1])
}

// escape leaves only ASCII, which no editor normalises or reorders.
func escape(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < unicode.MaxASCII {
			b.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

func path(t *testing.T, name string) string {
	dir, err := os.Getwd()
	must(t, err)
	for {
		entries, err := os.ReadDir(dir)
		must(t, err)
		if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "go.mod" }) {
			return filepath.Join(dir, "docs", "vectors", name)
		}
		if dir == filepath.Dir(dir) {
			t.Fatal("the test is not running inside the module")
		}
		dir = filepath.Dir(dir)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
