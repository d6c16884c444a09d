package enroll

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/internal/web/transport"
	"github.com/argos/argos/transcript"
)

// A claim is what a server says of one machine. None of it is proved yet.
type claim struct {
	tpm    *remoteTPM
	probe  *transcript.Receipt
	listed listing
}

// A listing is what the auditor wrote down about one machine.
type listing struct {
	eks  []transcript.Digest
	code *tpmid.Code
	name string
}

func (l listing) isEmpty() bool { return len(l.eks) == 0 && l.code == nil }

// readClaim fetches a machine's keys and a fresh quote. If any machines are listed,
// it must be one of them.
func readClaim(ctx context.Context, server *transport.Client, list []Listed) (*claim, error) {
	tpm, err := readTPM(ctx, server)
	if err != nil {
		return nil, err
	}
	candidates := slices.DeleteFunc(slices.Clone(list), func(l Listed) bool {
		return l.hasDigest() && !slices.Contains(tpm.fingerprints, l.Digest)
	})
	if len(list) > 0 && len(candidates) == 0 {
		return nil, refusal("its TPM's EK is not the one that you gave")
	}

	var nonce transcript.Nonce
	rand.Read(nonce[:])
	probe, err := server.Probe(ctx, probeService, nonce)
	if err != nil {
		return nil, err
	}
	listed, err := match(candidates, tpm, probe.Batch.Quote)
	if err != nil {
		return nil, err
	}
	return &claim{tpm: tpm, probe: probe, listed: listed}, nil
}

// match joins the candidates that are about this machine. Its errors never show
// the code that the server's claim leads to, lest someone copy it from there.
func match(candidates []Listed, tpm *remoteTPM, q transcript.Quote) (listing, error) {
	code, codeErr := tpm.Code(q.PCRs)
	var listed listing
	for _, l := range candidates {
		if l.Code != nil && (codeErr != nil || *l.Code != code) {
			if l.hasDigest() {
				return listing{}, refusal("%w", cmp.Or(codeErr, ErrWrongCode))
			}
			continue
		}
		if l.hasDigest() {
			listed.eks = append(listed.eks, l.Digest)
		}
		listed.code = cmp.Or(listed.code, l.Code)
		listed.name = cmp.Or(listed.name, l.Name)
	}
	if len(candidates) > 0 && listed.isEmpty() {
		return listing{}, refusal("%w", cmp.Or(codeErr, ErrWrongCode))
	}
	return listed, nil
}
