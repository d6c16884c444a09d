package table

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dustin/go-humanize"
)

const (
	signatureSize = 512
	gzipSignature = "\x1f\x8b"
	zipSignature  = "PK\x03\x04"

	// gzip may unpack to freeUnpacked bytes, and maxRatio more for each of its own.
	// Real tables shrink some ten times, and a bomb a thousand.
	freeUnpacked = 32 << 20
	maxRatio     = 200
)

// A foreignFormat is one that is refused by its name, not as bad text.
type foreignFormat struct {
	refusal    string
	signature  string // which no text has
	offset     int
	extensions []string
}

const (
	saveAs = ": save the table as CSV or .xlsx"
	unpack = ": unpack it first; only gzip is read directly"
)

var foreignFormats = []foreignFormat{
	{refusal: "a Parquet file" + saveAs, signature: "PAR1\x15", extensions: []string{".parquet"}},
	{refusal: "an Arrow or Feather file" + saveAs, signature: "ARROW1\x00", extensions: []string{".arrow", ".feather"}},
	{refusal: "an Avro file" + saveAs, signature: "Obj\x01", extensions: []string{".avro"}},
	{refusal: "an ORC file" + saveAs, extensions: []string{".orc"}},
	{refusal: "a NumPy array" + saveAs, signature: "\x93NUMPY"},
	{refusal: "an SQLite database" + saveAs, signature: "SQLite format 3\x00"},
	{refusal: "a PDF document" + saveAs, signature: "%PDF-1.", extensions: []string{".pdf"}},
	// Much that is named .xls is text, so only the signature counts.
	{refusal: "an old .xls workbook, or one with a password" + saveAs, signature: "\xd0\xcf\x11\xe0"},
	{refusal: "a binary .xlsb workbook" + saveAs, extensions: []string{".xlsb"}},
	{refusal: "a Numbers document" + saveAs, extensions: []string{".numbers"}},
	{
		refusal:   "an OpenDocument (.ods) file" + saveAs,
		signature: "mimetypeapplication/vnd.oasis.opendocument", offset: 30,
		extensions: []string{".ods", ".fods"},
	},
	{refusal: "a tar archive" + unpack, signature: "ustar\x00", offset: 257, extensions: []string{".tar", ".tgz"}},
	{refusal: "a tar archive" + unpack, signature: "ustar  \x00", offset: 257},
	{refusal: "a 7z archive" + unpack, signature: "7z\xbc\xaf\x27\x1c"},
	{refusal: "a RAR archive" + unpack, signature: "Rar!\x1a\x07"},
	{refusal: "an empty zip archive", signature: "PK\x05\x06"},
	{refusal: "compressed with bzip2" + unpack, signature: "1AY&SY", offset: 4, extensions: []string{".bz2"}},
	{refusal: "compressed with xz" + unpack, signature: "\xfd7zXZ\x00"},
	{refusal: "compressed with zstd" + unpack, signature: "\x28\xb5\x2f\xfd"},
	{refusal: "compressed with lz4" + unpack, signature: "\x04\x22\x4d\x18"},
	{refusal: "compressed twice: unpack it once", signature: gzipSignature},
}

func (f foreignFormat) matches(extension string, head []byte) bool {
	signed := f.signature != "" && bytes.HasPrefix(head[min(f.offset, len(head)):], []byte(f.signature))
	return signed || slices.Contains(f.extensions, extension)
}

// unpack returns what src holds inside any gzip, unless that is a foreign format.
func (t *Text) unpack(src io.Reader) (content io.Reader, isZip bool, err error) {
	content, head, err := withHead(src)
	if err != nil {
		return nil, false, err
	}
	if bytes.HasPrefix(head, []byte(gzipSignature)) {
		content, head, err = withHead(&gunzipper{t: t, packed: countingReader{r: content}})
		if err != nil {
			return nil, false, err
		}
	}
	for _, f := range foreignFormats {
		if f.matches(t.extension, head) {
			return nil, false, fmt.Errorf("%s is %s", t.Name, f.refusal)
		}
	}
	return content, bytes.HasPrefix(head, []byte(zipSignature)), nil
}

// withHead returns all of src, and its first bytes.
func withHead(src io.Reader) (all io.Reader, head []byte, err error) {
	buffered := bufio.NewReader(src)
	head, err = buffered.Peek(signatureSize)
	if errors.Is(err, io.EOF) { // a terminal would wait for a second end
		return bytes.NewReader(head), head, nil
	}
	return buffered, head, err
}

// A countingReader also keeps its source's own failure.
type countingReader struct {
	r       io.Reader
	count   int64
	failure error
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.count += int64(n)
	if !errors.Is(err, io.EOF) {
		c.failure = err
	}
	return n, err
}

// A gunzipper unpacks gzip within the limits.
type gunzipper struct {
	t        *Text
	packed   countingReader
	stream   *gzip.Reader
	unpacked int64
}

func (g *gunzipper) Read(p []byte) (int, error) {
	if g.stream == nil {
		stream, err := gzip.NewReader(&g.packed)
		if err != nil {
			return 0, g.explain(err)
		}
		g.stream = stream
	}
	n, err := g.stream.Read(p)
	g.unpacked += int64(n)

	if limit := g.t.options.MaxUnpacked; limit > 0 && g.unpacked > limit {
		return 0, g.t.Errorf(0, "it unpacks to more than %s, which is the limit", humanize.IBytes(uint64(limit)))
	}
	if g.unpacked > freeUnpacked+maxRatio*g.packed.count {
		return 0, g.t.Errorf(0, "it unpacks to more than %d times its size; if that is right, unpack it first",
			maxRatio)
	}
	return n, g.explain(err)
}

func (g *gunzipper) explain(err error) error {
	if err == nil || errors.Is(err, io.EOF) || g.packed.failure != nil {
		return err
	}
	return g.t.Errorf(0, "the gzip data is damaged or cut short: %w", err)
}
