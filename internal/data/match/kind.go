// Package match lays a list of networks or domains out so that one private lookup finds the most
// specific row that covers a key. A publisher reads each row with [Kind.ParseRow] and calls [Pack]. A
// client calls [Open] on the dataset's header, fetches the page that [List.Question] names, and gives
// it to [List.Find].
//
// Every key is a point on one line, and every row a [Span] of it. The line is cut into pages, which
// are the records of an Indexed dataset, and the header's details say where. docs/spec/match.md
// specifies each byte.
package match

import (
	"errors"
	"fmt"
	"strings"
)

// A Kind says what the keys of a list are.
type Kind uint8

const (
	IP     Kind = 1 + iota // addresses, covered by networks and ranges
	Domain                 // host names, covered by their domains
)

// A grammar turns the text of one kind of list into points, and back. Its errors do not quote the
// text, which may be secret.
type grammar struct {
	name       string
	keyName    string // for a list whose source had no header
	parseKey   func(text string) (point string, err error)
	formatKey  func(point string) string
	parseRow   func(text string) (Span, error)
	formatRow  func(Span) string
	caveat     func(text string, s Span) error
	splitWords func(words []string) (rows []string)
}

var grammars = map[Kind]grammar{
	IP: {
		name:       "ip",
		keyName:    "address",
		parseKey:   parseAddressKey,
		formatKey:  func(point string) string { return addressAt(point).String() },
		parseRow:   parseNetwork,
		formatRow:  formatNetwork,
		caveat:     networkCaveat,
		splitWords: networksIn,
	},
	Domain: {
		name:       "domain",
		keyName:    "host",
		parseKey:   parseHostKey,
		formatKey:  nameAt,
		parseRow:   parseDomain,
		formatRow:  func(s Span) string { return nameAt(s.First) },
		caveat:     domainCaveat,
		splitWords: domainsIn,
	},
}

var errEmpty = errors.New("it is empty")

// ParseKind undoes [Kind.String].
func ParseKind(name string) (Kind, error) {
	for kind, g := range grammars {
		if strings.EqualFold(g.name, name) {
			return kind, nil
		}
	}
	return 0, fmt.Errorf("unknown kind of match %q: want ip or domain", name)
}

func (k Kind) String() string { return grammars[k].name }

// ParseRow returns what the key of a row covers. The text has no spaces around it.
func (k Kind) ParseRow(text string) (Span, error) {
	if text == "" {
		return Span{}, errEmpty
	}
	return grammars[k].parseRow(text)
}

// FormatRow returns the normal form of a row's key.
func (k Kind) FormatRow(s Span) string { return grammars[k].formatRow(s) }

// Caveat says why a row may cover more than its author meant, or returns nil. Rows with the same
// cause get the same error.
func (k Kind) Caveat(text string, s Span) error { return grammars[k].caveat(text, s) }
