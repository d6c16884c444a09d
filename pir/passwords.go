package pir

import (
	"context"
	"fmt"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/passwords"
	"github.com/argos/argos/verifier"
)

// A PasswordAnswer is the verified result of [CheckPasswords] or [CheckHashes].
type PasswordAnswer struct {
	// Breached says, for each password in order, whether the list has it. One that the list lacks is
	// taken for breached with a chance below 2^-40.
	Breached []bool
	// MinCount is how often a password must have been seen in breaches to be listed.
	MinCount uint64
	// Gaps says that the publisher's source was incomplete, so a breached password may be unlisted.
	Gaps bool
	// Verdicts has one verdict for each shard. [client.OnVerified] gives the receipts.
	Verdicts []*verifier.Verdict
}

// CheckPasswords asks a list of breached passwords about as many as 16,384. The server learns nothing
// of them but their padded number. With none it asks nothing, and the answer is empty.
//
// A password is exactly its bytes: it is not trimmed or normalised. A list of NTLM hashes needs it to be
// UTF-8, and otherwise the error is a [*KeyError]. No error quotes a password.
func CheckPasswords(ctx context.Context, c *client.Client, name string, list ...string) (*PasswordAnswer, error) {
	return check(ctx, c, name, list, passwords.Algorithm.Hash)
}

// CheckHashes is [CheckPasswords] for hashes in hexadecimal, of either case. They must be SHA-1 or NTLM
// as the list's are, and otherwise the error is a [*KeyError].
func CheckHashes(ctx context.Context, c *client.Client, name string, hashes ...string) (*PasswordAnswer, error) {
	return check(ctx, c, name, hashes, passwords.Algorithm.ParseHash)
}

// A hasher turns a password, or the text of a hash, into the hash that a list would hold.
type hasher func(passwords.Algorithm, string) ([]byte, error)

func check(ctx context.Context, c *client.Client, name string, texts []string, hash hasher) (*PasswordAnswer, error) {
	if len(texts) == 0 {
		return &PasswordAnswer{}, nil
	}
	var details passwords.Details
	result, err := lookUp(ctx, c, name, func(h dataset.Header) (questions [][]byte, err error) {
		if h.Kind != dataset.Hashes {
			return nil, fmt.Errorf("%s is not a list of breached passwords", name)
		}
		details, err = passwords.ParseDetails(h)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		return hashAll(details.Algorithm, texts, hash)
	})
	if err != nil {
		return nil, err
	}

	answer := &PasswordAnswer{MinCount: details.MinCount, Gaps: details.Gaps, Verdicts: result.verdicts}
	for _, value := range result.values {
		answer.Breached = append(answer.Breached, value != nil)
	}
	return answer, nil
}

func hashAll(algorithm passwords.Algorithm, texts []string, hash hasher) ([][]byte, error) {
	hashes := make([][]byte, len(texts))
	for i, text := range texts {
		var err error
		hashes[i], err = hash(algorithm, text)
		if err != nil {
			return nil, &KeyError{Position: i, Err: err}
		}
	}
	return hashes, nil
}

func errPasswordList(name string) error {
	return fmt.Errorf("%s is a list of breached passwords, which are checked and not fetched", name)
}
