// Package custom makes a lattigo program of your own verifiable, in BGV or CKKS.
//
// The program is one [Func] from ciphertexts to ciphertexts. [Serve] makes it an enclave, and
// [ServeDataset] one that also has a committed dataset. The client encrypts with lattigo as
// before, and calls [Session.Evaluate], which returns ciphertexts only once it has verified
// that this very program made them from its inputs and keys.
//
// Both ends refuse parameters below 128-bit security, and secrets that are not dense and
// ternary. No byte from the other end reaches lattigo's decoders.
//
// Verification shows which program ran, and not that it is right. These stay your duty:
//
//   - Bound the noise and the range of every value, for every input and dataset. lattigo
//     decrypts an overflow to garbage without an error, and whoever can cause one, and see
//     your client react, learns about its key.
//   - Never publish a raw CKKS result: its low digits reveal the secret key.
//   - Use a secret key with one policy only, and no more after a failed check.
//
// This is the only package of Argos that shows lattigo's types, which are those of its v5.
package custom

import (
	"crypto/sha256"
	"hash"
	"io"

	"github.com/argos/argos/transcript"
)

const (
	scheme        = "lattigo/1"
	datasetHeader = "argos/custom/file/1"
)

// Commit returns the commitment that a policy pins for a dataset of [ServeDataset].
func Commit(dataset io.Reader) (transcript.Digest, error) {
	root, err := finishRoot(sha256.New(), dataset)
	if err != nil {
		return transcript.Digest{}, err
	}
	return transcript.Commit([]byte(datasetHeader), root), nil
}

// finishRoot hashes the rest of a dataset, and returns its root.
func finishRoot(h hash.Hash, rest io.Reader) (transcript.Digest, error) {
	_, err := io.Copy(h, rest)
	return transcript.Digest(h.Sum(nil)), err
}
