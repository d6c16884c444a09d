package cli

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/argos/argos/internal/cli/datasetcmd"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/match"
)

var errListScheme = errors.New("a list built with --match is served by the scheme scan: leave --scheme out")

// A matchFlag is the value of --match, or "" without it.
type matchFlag string

func (f *matchFlag) Type() string   { return "kind" }
func (f *matchFlag) String() string { return string(*f) }

func (f *matchFlag) Set(text string) error {
	if _, err := match.ParseKind(text); err != nil {
		return errors.New("want ip or domain")
	}
	*f = matchFlag(text)
	return nil
}

// describeList words the header of a list of networks or domains.
func describeList(h dataset.Header) (datasetcmd.Description, error) {
	list, err := match.Open(h)
	if err != nil {
		return datasetcmd.Description{}, err
	}
	details, err := json.Marshal(struct {
		Pages     uint64 `json:"pages"`
		PageSize  uint32 `json:"page_bytes"`
		Directory int    `json:"directory_bytes"`
	}{h.Records, h.MaxValue, len(h.Details)})

	return datasetcmd.Description{
		Summary: fmt.Sprintf("%s with %s, matched as %v",
			count(list.Rows, "row"), count(uint64(len(h.Columns)), "column"), list.Kind),
		Lines: []string{fmt.Sprintf("%s of %s, with a directory of %s", count(h.Records, "page"),
			humanize.IBytes(uint64(h.MaxValue)), humanize.IBytes(uint64(len(h.Details))))},
		JSON: details,
	}, err
}

func count(n uint64, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}
