package items

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/argos/argos/internal/data/normalize"
)

// wordlistComment starts a comment in the word lists of John the Ripper. A bare
// # does not, since passwords and tags begin with it.
const wordlistComment = "#!comment"

var hibpLine = regexp.MustCompile(`^[0-9A-Fa-f]{40}:\d+\r?\n`)

func (r *Reader) readLines() error {
	switch first := r.Line() + 1; {
	case r.options.Format != "":
	case hibpLine.Match(r.Sample):
		return r.Errorf(first, "this looks like a list from Have I Been Pwned: use --format hibp, or --format lines to take each line as it is")
	case !r.contacts() && r.looksLikeTable():
		r.Warnf(first, "each whole line is taken as an item; if this is a table, name the column with --key")
	}
	exact := r.options.Rule == "" || r.options.Rule == normalize.None || r.options.Rule == normalize.HIBP
	for warned := false; ; {
		line, err := r.ReadLine()
		if err != nil {
			return err
		}
		trimmed := strings.TrimSpace(line)
		if trimmed == "" || strings.HasPrefix(line, wordlistComment) {
			continue
		}
		if exact && !warned && trimmed != line {
			r.Warnf(r.Line(), "the item starts or ends with a space, which counts as part of it")
			warned = true
		}
		if err := r.emit(line, nil, r.Line()); err != nil {
			return err
		}
	}
}

// looksLikeTable reports whether the first few lines all hold one delimiter.
func (r *Reader) looksLikeTable() bool {
	lines := bytes.SplitN(bytes.TrimSpace(r.Sample), []byte("\n"), 6)
	for _, delimiter := range []byte(",;\t") {
		all := len(lines) > 1
		for _, line := range lines[:min(len(lines), 5)] {
			all = all && bytes.IndexByte(line, delimiter) >= 0 && !bytes.HasPrefix(line, []byte(wordlistComment))
		}
		if all {
			return true
		}
	}
	return false
}

func (r *Reader) readHIBP() error {
	label := make([]string, 1)
	for {
		line, err := r.ReadLine()
		if err != nil {
			return err
		}
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		hash, count, err := parseHIBP(line)
		if err != nil {
			err = r.Reject(r.Line(), r.options.SkipInvalid, err)
		} else if label[0] = strconv.FormatUint(count, 10); count > 0 { // the range API pads with zero counts
			err = r.visit(Item{hash, strings.ToUpper(hash), label, r.Line()})
		}
		if err != nil {
			return err
		}
	}
}

func parseHIBP(line string) (hash string, count uint64, err error) {
	hash, number, _ := strings.Cut(line, ":")
	hash = strings.TrimSpace(hash)
	if strings.Trim(hash, "0123456789ABCDEFabcdef") != "" {
		return "", 0, errors.New("want a hexadecimal SHA-1 hash, a colon and a count")
	}
	if len(hash) != 40 {
		hint := map[int]string{32: "; this may be the NTLM list", 35: "; a range reply lacks the first 5"}[len(hash)]
		return "", 0, fmt.Errorf("the hash has %d digits, and SHA-1 has 40%s", len(hash), hint)
	}
	if count, err = strconv.ParseUint(strings.TrimSpace(number), 10, 64); err != nil {
		return "", 0, errors.New("want a colon and a count after the hash")
	}
	return hash, count, nil
}
