package toolquote

import (
	"bytes"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/go-attestation/attest"

	"github.com/argos/argos/internal/attest/eventlog"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/base/textfile"
)

// MaxPlatformSize leaves room for the largest event log, in base64.
const MaxPlatformSize = 2 * eventlog.MaxSize

// platformFile also has the field that older releases of go-attestation wrote.
type platformFile struct {
	attest.PlatformParameters
	TPMVersion int
}

var bankOfHash = map[crypto.Hash]quote.Bank{
	crypto.SHA1:   quote.SHA1,
	crypto.SHA256: quote.SHA256,
	crypto.SHA384: quote.SHA384,
	crypto.SHA512: quote.SHA512,
}

// ParsePlatform reads go-attestation's PlatformParameters, as JSON. Only the type
// is that library's. Its checks accept an unrestricted key, a repeated PCR, a value
// of the wrong length and trailing bytes, so [Evidence.Check] makes ours.
func ParsePlatform(data []byte) (Evidence, error) {
	platform, err := decodePlatform(textfile.Decode(data))
	if err != nil {
		return Evidence{}, fmt.Errorf("not go-attestation's PlatformParameters in JSON: %w", err)
	}

	e := Evidence{Platform: true}
	if e.Key, err = quote.ParseKey(platform.Public); err != nil {
		return Evidence{}, err
	}
	for _, q := range platform.Quotes {
		if _, err := quote.Parse(q.Quote); err != nil {
			return Evidence{}, err
		}
		e.Quotes = append(e.Quotes, Signed{Attest: q.Quote, Signature: q.Signature})
	}
	if e.PCRs, err = platformPCRs(platform.PCRs); err != nil {
		return Evidence{}, err
	}
	if len(platform.EventLog) > 0 {
		e.Log, err = eventlog.Parse(platform.EventLog)
	}
	return e, err
}

func decodePlatform(text []byte) (*attest.PlatformParameters, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty")
	}
	var file platformFile
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields() // or a misspelt EventLog would go unchecked
	if err := decoder.Decode(&file); err != nil {
		return nil, err
	}
	switch {
	case len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0:
		return nil, errors.New("more follows the first value")
	case file.TPMVersion == 1:
		return nil, errors.New("it is from a TPM 1.2")
	case len(file.Public) == 0 || len(file.PCRs) == 0:
		return nil, errors.New("it lacks Public or PCRs")
	case len(file.Quotes) == 0 || len(file.Quotes) > maxBanks:
		return nil, fmt.Errorf("it has %d quotes, and must have from 1 to %d", len(file.Quotes), maxBanks)
	}
	return &file.PlatformParameters, nil
}

func platformPCRs(listed []attest.PCR) ([]quote.PCR, error) {
	var pcrs []quote.PCR
	for _, pcr := range listed {
		bank, known := bankOfHash[pcr.DigestAlg]
		if !known {
			return nil, fmt.Errorf("PCR %d has DigestAlg %d, which is not SHA-1 or SHA-2", pcr.Index, pcr.DigestAlg)
		}
		if pcr.Index < 0 || pcr.Index >= registers {
			return nil, fmt.Errorf("it names PCR %d, and a TPM has %d", pcr.Index, registers)
		}
		pcrs = append(pcrs, quote.PCR{Bank: bank, Index: uint8(pcr.Index), Value: pcr.Digest})
	}
	return pcrs, checkValues(pcrs)
}

// RequireKey fails unless the evidence's key is one that the caller knows. From
// then on only the known key's attributes count, since the file can claim any.
func (e *Evidence) RequireKey(known *quote.Key) error {
	public, ok := known.Public().(interface{ Equal(crypto.PublicKey) bool })
	if !ok || !public.Equal(e.Key.Public()) {
		return fmt.Errorf("%w: the quotes come with another key than the one given", quote.ErrKey)
	}
	e.Key = known
	return nil
}
