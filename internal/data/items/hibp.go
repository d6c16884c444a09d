package items

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/argos/argos/internal/data/normalize"
)

// hibpLine is a line of a list from Have I Been Pwned: a SHA-1 hash and a count.
var hibpLine = regexp.MustCompile(`^[0-9A-Fa-f]{40}:\d+\r?\n`)

func startHIBP(r *Reader) error {
	if r.options.Rule != normalize.HIBP {
		return ErrNotHIBPDataset
	}
	r.Labels = []string{"count"}
	r.read = r.readHIBP
	return r.checkNoColumns(HIBP)
}

func (r *Reader) readHIBP() error {
	label := make([]string, 1)
	for {
		line, err := r.ReadLine()
		if err != nil {
			return err
		}
		if err := r.emitHash(strings.TrimSpace(line), label); err != nil {
			return err
		}
	}
}

func (r *Reader) emitHash(line string, label []string) error {
	if line == "" {
		return nil
	}
	hash, count, err := parseHIBP(line)
	if err != nil {
		return r.Reject(r.Line(), r.options.SkipInvalid, err)
	}
	if count == 0 {
		return nil // the range API pads its replies with these
	}
	label[0] = strconv.FormatUint(count, 10)
	return r.visit(Item{Text: hash, Key: strings.ToUpper(hash), Label: label, Line: r.Line()})
}

func parseHIBP(line string) (hash string, count uint64, err error) {
	hash, number, _ := strings.Cut(line, ":")
	hash = strings.TrimSpace(hash)
	if strings.Trim(hash, "0123456789ABCDEFabcdef") != "" {
		return "", 0, errors.New("want a hexadecimal SHA-1 hash, a colon and a count")
	}
	if len(hash) != 40 {
		return "", 0, fmt.Errorf("the hash has %d digits, and SHA-1 has 40%s", len(hash), lengthHint(len(hash)))
	}
	count, err = strconv.ParseUint(strings.TrimSpace(number), 10, 64)
	if err != nil {
		return "", 0, errors.New("want a colon and a count after the hash")
	}
	return hash, count, nil
}

func lengthHint(digits int) string {
	switch digits {
	case 32:
		return "; this may be the NTLM list"
	case 35:
		return "; a range reply lacks the first 5"
	}
	return ""
}
