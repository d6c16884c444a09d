package hibp

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/passwords"
)

const (
	first  = "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8"
	second = "7C4A8D09CA3762AF61E59520943DC26494F8941B"
	ntlm   = "8846F7EAEE8FB117AD06BDD830B7586C"
)

// A result is all that a reading gives.
type result struct {
	hashes  []string
	notes   string
	details passwords.Details
	err     error
}

func (res *result) reader(o Options) *Reader {
	o.Text.Warn = func(message string) { res.notes += message + "\n" }
	return &Reader{Options: o, Visit: func(hash []byte) error {
		res.hashes = append(res.hashes, fmt.Sprintf("%X", hash))
		return nil
	}}
}

func readFile(text string, o Options) (res result) {
	res.details, res.err = res.reader(o).ReadFile(strings.NewReader(text), "list.txt")
	return res
}

func readFolder(t *testing.T, files map[string]string, o Options) (res result) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	folder, err := os.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	res.details, res.err = res.reader(o).ReadFolder(folder, func(_, _ int64) error { return nil })
	return res
}

func TestFormsOfOneFile(t *testing.T) {
	for name, text := range map[string]string{
		"the downloader's": "\uFEFF" + first + ":3\r\n\uFEFF" + second + ":12\r\n",
		"no last line end": first + ":3\n" + second + ":12",
		"edited":           "\n " + strings.ToLower(first) + " : 3\n\n" + second + ":12\n\n",
		"padded":           first + ":3\n" + strings.Repeat("6", 40) + ":0\n" + second + ":12\n",
	} {
		got := readFile(text, Options{})
		want := passwords.Details{Algorithm: passwords.SHA1, MinCount: 1, Gaps: true}
		if got.err != nil || !slices.Equal(got.hashes, []string{first, second}) || got.details != want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestMinCountKeepsThatCount(t *testing.T) {
	got := readFile(strings.Repeat("A", 32)+":2\n"+ntlm+":3\n", Options{MinCount: 3})
	want := passwords.Details{Algorithm: passwords.NTLM, MinCount: 3, Gaps: true}
	if got.err != nil || !slices.Equal(got.hashes, []string{ntlm}) || got.details != want {
		t.Errorf("got %+v", got)
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "holds no hashes",
		"hunter2\n":                        "line 1: want a hash of 40 digits",
		first[5:] + ":3\n":                 "give the folder",
		first + "\n" + second + "\n":       "line 1: want a colon and a count",
		first + ":-3\n":                    "line 1: want a colon and a count",
		"G" + first[1:] + ":3\n":           "line 1: the hash is not hexadecimal",
		first + ":3\n" + ntlm + ":3\n":     "line 2: the hash has the length of NTLM",
		first + ":3\n7C4A\n" + ntlm + ":3": "line 2: want a hash",
		first + ":3\n" + second[:20]:       "list.txt is cut off",
		first + ":3\n" + second + ":":      "list.txt is cut off",
		first + ":3\n7C4A\x00\x00\x00":     "list.txt is cut off",
	} {
		err := readFile(text, Options{}).err
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestGapsInOneFileGetANote(t *testing.T) {
	var text []byte
	for i := range ranges {
		text = fmt.Appendf(text, "%05X%s:1\n", i, ntlm[prefixDigits:])
	}
	var notes string
	read := func(text string) passwords.Details {
		r := Reader{Visit: func([]byte) error { return nil }}
		r.MinCount = 2 // which makes no gaps
		r.Text.Warn = func(message string) { notes += message }
		details, err := r.ReadFile(strings.NewReader(text), "-")
		if err != nil {
			t.Fatal(err)
		}
		return details
	}
	if read(string(text)).Gaps || notes != "" {
		t.Errorf("a whole list has gaps: %s", notes)
	}
	gapped := strings.Replace(string(text), "ABCDE"+ntlm[prefixDigits:]+":1\n", "", 1)
	if !read(gapped).Gaps || !strings.Contains(notes, "in 1 of the 1,048,576 ranges, first ABCDE") {
		t.Errorf("got the notes %q", notes)
	}
}

func TestAFolder(t *testing.T) {
	files := map[string]string{
		"5BAA6.txt": first[5:] + ":3\r\n" + strings.Repeat("F", 35) + ":0",
		"7c4a8":     "\uFEFF" + strings.ToLower(second[5:]) + ":12\n",
		"notes.txt": "not a range",
	}
	err := readFolder(t, files, Options{}).err
	if !errors.Is(err, ErrMissing) || !strings.Contains(err.Error(), "00000.txt is missing, with 1,048,573 more") {
		t.Errorf("got %v", err)
	}
	got := readFolder(t, files, Options{Partial: true})
	if got.err != nil || !slices.Equal(got.hashes, []string{first, second}) || !got.details.Gaps {
		t.Errorf("got %+v", got)
	}
}

func TestFoldersThatAreRefused(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"holds no range files":    {"list.txt": first + ":3"},
		"two files for one range": {"5BAA6.txt": "", "5BAA6": ""},
		"5BAA6.txt, line 1":       {"5BAA6.txt": "<html>Too many requests</html>"},
		"line 2: want a hash of":  {"5BAA6.txt": first[5:] + ":3\n" + first + ":3"},
	} {
		if err := readFolder(t, files, Options{Partial: true}).err; err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFileCutAfterAFewLinesIsShorterThanTheOthers(t *testing.T) {
	whole := rangeReply(1000)
	for _, kept := range []int{1, 15} {
		cut := strings.Join(strings.SplitAfter(whole, "\n")[:kept], "")
		got := readFolder(t, map[string]string{"00001": whole, "00002": cut, "00003": whole}, Options{Partial: true})
		if want := fmt.Sprintf("00002 is cut off: it has %d of the 1,000", kept); !strings.Contains(got.notes, want) {
			t.Errorf("got the notes %q", got.notes)
		}
	}
}

// rangeReply returns what the service would send for a range of so many hashes.
func rangeReply(count int) string {
	var lines []string
	for i := range count {
		lines = append(lines, fmt.Sprintf("%X:%d", sha1.Sum(fmt.Append(nil, i)), 1+i%30)[prefixDigits:])
	}
	slices.Sort(lines)
	return strings.Join(lines, "\r\n")
}

// A range file is read by itself here, since a folder without gaps takes a million files.
func TestARangeFileThatIsCutOff(t *testing.T) {
	path := filepath.Join(t.TempDir(), "21BD1.txt")
	read := func(text string) error {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		r := new(result).reader(Options{})
		r.seen = make([]bool, ranges)
		_, err := r.readRange(path)
		return err
	}
	whole := rangeReply(1000)
	if err := read(whole); err != nil {
		t.Fatal(err)
	}
	lengths := []int{0, 1, 27, 35, 36}
	for i := range 45 { // at every place in a line
		lengths = append(lengths, len(whole)*95/100+i)
	}
	for _, length := range lengths {
		for _, rest := range []string{"", "\x00\x00"} {
			if err := read(whole[:length] + rest); !errors.Is(err, ErrCutOff) || !strings.Contains(err.Error(), path) {
				t.Errorf("cut after %d bytes: got %v", length, err)
			}
		}
	}
}

func TestPartialKeepsWhatACutOffFileHas(t *testing.T) {
	files := map[string]string{"00000.txt": ntlm[5:], "5BAA6.txt": first[5:] + ":3\r\nF0"}
	got := readFolder(t, files, Options{Partial: true})
	if got.err != nil || !slices.Equal(got.hashes, []string{first}) ||
		!strings.Contains(got.notes, "5BAA6.txt is cut") {
		t.Errorf("got %+v", got)
	}
}

func FuzzReadFile(f *testing.F) {
	f.Add("\uFEFF" + first + ":3\r\n" + second + ":0\n7C")
	f.Add(ntlm + ":1")
	f.Fuzz(func(t *testing.T, text string) {
		got := readFile(text, Options{Partial: true})
		if got.err != nil || len(got.hashes) == 0 {
			return
		}
		again := readFile(strings.Join(got.hashes, ":1\n")+":1", Options{})
		if again.err != nil || !slices.Equal(again.hashes, got.hashes) || again.details != got.details {
			t.Errorf("%+v, written out, reads as %+v", got, again)
		}
	})
}
