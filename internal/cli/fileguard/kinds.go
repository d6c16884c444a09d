package fileguard

import (
	"bytes"
	"io"
	"os"
	"regexp"

	"github.com/argos/argos/internal/attest/policyfile"
	"github.com/argos/argos/internal/base/textfile"
	"github.com/argos/argos/internal/data/publication"
)

// A kind is a sort of file that is kept even if the command does not read it.
type kind string

const (
	ordinary     kind = ""
	privateKey   kind = "a private key"
	publicKey    kind = "a public key"
	pemFile      kind = "a key or a certificate"
	token        kind = "a token"
	policy       kind = "a policy"
	signedPolicy kind = "a signed policy"
	chain        kind = "a publisher's record of signed versions"
	receipt      kind = "a receipt"
	invitation   kind = "an invitation"
)

// beginnings tell kinds by how their text starts.
var beginnings = []struct {
	kind    kind
	pattern *regexp.Regexp
}{
	{privateKey, regexp.MustCompile(`^PRIVATE\+KEY\+`)},
	{pemFile, regexp.MustCompile(`^([[:print:]\t]*\r?\n)*-----BEGIN `)}, // tools put notes before the block
	{token, regexp.MustCompile(`^argos_[A-Z2-7]{26,}$`)},
	{chain, regexp.MustCompile(`^argos publication v`)},
	{receipt, regexp.MustCompile(`^\{\s*"format":\s*"argos-(receipt|evidence)/`)},
	{invitation, regexp.MustCompile(`(?s)^\{.*"format":\s*"argos-invitation/`)},
	// A policy that does not parse, through a typing error or a later release, is kept too.
	{policy, regexp.MustCompile(`^([[:print:]\t]*\r?\n|#.*\n)*(references|machines):`)},
}

// sniffSize is how much of a file is looked at.
const sniffSize = 64 << 10

// kindOf tells a file's kind by its content, as an editor may have saved it.
func kindOf(path string) kind {
	file, err := os.Open(path)
	if err != nil {
		return ordinary
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, sniffSize)) // judge what could be read
	text := bytes.TrimSpace(textfile.Decode(start))

	if policyfile.IsSigned(text) {
		return signedPolicy
	}
	if _, err := publication.ParseKey(string(text)); err == nil {
		return publicKey
	}
	if _, err := policyfile.Parse(text); err == nil {
		return policy
	}
	for _, beginning := range beginnings {
		if beginning.pattern.Match(text) {
			return beginning.kind
		}
	}
	return ordinary
}
