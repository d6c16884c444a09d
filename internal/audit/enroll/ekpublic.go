package enroll

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/google/go-tpm/tpm2"
	"go.yaml.in/yaml/v3"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/base/textfile"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/transcript"
)

// MaxPublicEKSize bounds a file for [ParsePublicEKs]. It has room for a hundred keys.
const MaxPublicEKSize = 64 << 10

var errNoPublicEK = errors.New("it holds no RSA or ECC public key in PEM, DER, base64 or the TPM's own form, " +
	"and is not the answer of Amazon's get-instance-tpm-ek-pub or Google's get-shielded-identity")

// A providerAnswer is what a cloud's command line prints, as JSON or YAML.
type providerAnswer struct {
	Amazon string `yaml:"KeyValue"`
	// Google's signingKey, which comes beside this one, is no EK.
	Google struct {
		Key string `yaml:"ekPub"`
	} `yaml:"encryptionKey"`
}

// ParsePublicEKs returns the fingerprints of EKs as cloud providers hand them out.
func ParsePublicEKs(data []byte) ([]transcript.Digest, error) {
	if fingerprint, err := binaryEK(data); err == nil {
		return []transcript.Digest{fingerprint}, nil
	}
	text := lineEndings.Replace(string(textfile.Decode(data)))
	var answer providerAnswer
	if err := yaml.Unmarshal([]byte(text), &answer); err == nil && answer != (providerAnswer{}) {
		if strings.Contains(text, "\n---\n") {
			return nil, errors.New("it holds several answers: give each in a file of its own")
		}
		text = cmp.Or(answer.Amazon, answer.Google.Key)
	}
	if strings.Contains(text, "-----BEGIN") {
		return pemEKs(text)
	}

	encoded := strings.Join(strings.FieldsFunc(text, isWordBreak), "")
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, errNoPublicEK
	}
	fingerprint, err := binaryEK(decoded)
	if err != nil {
		return nil, err
	}
	return []transcript.Digest{fingerprint}, nil
}

func pemEKs(text string) ([]transcript.Digest, error) {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSpace(line)) // a pasted key is often indented
	}
	var list []transcript.Digest
	for block, rest := pem.Decode([]byte(strings.Join(lines, "\n"))); block != nil; block, rest = pem.Decode(rest) {
		fingerprint, err := binaryEK(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("its PEM block of type %.40q is not an RSA or ECC public key", block.Type)
		}
		list = append(list, fingerprint)
	}
	// The PEM decoder passes over a damaged block in silence.
	if begun := strings.Count(text, "-----BEGIN"); begun > len(list) {
		return nil, fmt.Errorf("%d of its %d PEM blocks are damaged or cut short", begun-len(list), begun)
	}
	return list, nil
}

// binaryEK reads a SubjectPublicKeyInfo, a PKCS #1 key, a TPMT_PUBLIC or a TPM2B_PUBLIC.
func binaryEK(data []byte) (transcript.Digest, error) {
	if key, err := x509.ParsePKIXPublicKey(data); err == nil {
		return ekcert.Fingerprint(key)
	}
	if key, err := x509.ParsePKCS1PublicKey(data); err == nil {
		return ekcert.Fingerprint(key)
	}
	if len(data) > 2 && int(binary.BigEndian.Uint16(data)) == len(data)-2 {
		data = data[2:]
	}
	public, err := tpm2.Unmarshal[tpm2.TPMTPublic](data)
	if err != nil || !bytes.Equal(tpm2.Marshal(public), data) {
		return transcript.Digest{}, errNoPublicEK
	}
	return tpmid.EK{Public: data}.Fingerprint()
}
