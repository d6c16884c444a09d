package table

import (
	"compress/gzip"
	"io"
	"strings"
	"testing"
)

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a Builder cannot fail
	_ = w.Close()
	return packed.String()
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestGzipGivesThePlainResult(t *testing.T) {
	for text, o := range spellings {
		half := len(text) / 2
		if got, err := cells(gzipped(text[:half])+gzipped(text[half:]), o); got != "id|name|007|é, b|8|c" {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	text, err := NewText(strings.NewReader(gzipped("a")), "A.CSV.gz", Options{})
	if err != nil || !text.NamedAsTable() {
		t.Errorf("A.CSV.gz is not a table: %v", err)
	}
}

func TestDamagedGzipIsRefused(t *testing.T) {
	packed := gzipped("a,b\n" + strings.Repeat("1,2\n", 1000))
	for cut := 2; cut < len(packed); cut++ {
		_, err := cells(packed[:cut], Options{})
		wantError(t, err, "damaged or cut short")
	}
}

func TestGzipBombsAreRefused(t *testing.T) {
	t.Parallel()
	mebibyte := gzipped(strings.Repeat(strings.Repeat("a", 1<<16)+"\n", 16))
	for want, o := range map[string]Options{"200 times its size": {}, "more than 2.0 MiB": {MaxUnpacked: 2 << 20}} {
		text, err := NewText(strings.NewReader(strings.Repeat(mebibyte, 100)), "t", o)
		for err == nil {
			_, err = text.RawLine()
		}
		wantError(t, err, want)
	}
}

func TestForeignFormatsAreNamed(t *testing.T) {
	for content, want := range map[string]string{
		"PAR1\x15\x04":                     "Parquet",
		gzipped("PAR1\x15\x04"):            "Parquet",
		"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": "old .xls",
		"BZh91AY&SY":                       "bzip2",
		"\xfd7zXZ\x00":                     "xz",
		gzipped(gzipped("a")):              "compressed twice",

		zipped(map[string]string{"a.csv": "a"}):              "zip archive, not",
		gzipped(strings.Repeat("\x00", 257) + "ustar  \x00"): "tar archive",

		zipSignature + strings.Repeat("\x00", 26) + "mimetypeapplication/vnd.oasis.opendocument.spreadsheet": ".ods",
	} {
		_, err := cells(content, Options{})
		wantError(t, err, want)
	}
	_, err := NewText(strings.NewReader("PAR1"), "a.Parquet", Options{})
	wantError(t, err, "Parquet file")
	if _, err := NewReader(strings.NewReader("PAR1\tPAR2\n1\t2\n"), "genes.xls", Options{}); err != nil {
		t.Errorf("text gave %v", err)
	}
}
