package enroll_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/audit/enroll"
	. "github.com/argos/argos/internal/test/policytest"
	"github.com/argos/argos/internal/test/quotetest"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/transcript"
)

func publicForms(key *quotetest.Signer) (der []byte, text string) {
	der = Must(x509.MarshalPKIXPublicKey(Must(tpm2.Pub(key.Public))))
	return der, string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
}

func TestParsePublicEKs(t *testing.T) {
	key := quotetest.NewSigner()
	der, text := publicForms(key)
	_, signing := publicForms(quotetest.NewSigner())
	indent := func(s string) string { return "    " + strings.ReplaceAll(s, "\n", "\n    ") + "\n" }
	want := []transcript.Digest{Must(tpmid.EK{Public: key.Area()}.Fingerprint())}
	for _, file := range []string{
		string(der), text, indent(text), "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		string(key.Area()), string(tpm2.Marshal(tpm2.New2B(key.Public))),
		fmt.Sprintf("%q\n", base64.StdEncoding.EncodeToString(key.Area())),
		fmt.Sprintf(`{"InstanceId": "i-1", "KeyValue": %q}`, base64.StdEncoding.EncodeToString(der)),
		fmt.Sprintf(`{"signingKey": {"ekPub": %q}, "encryptionKey": {"ekPub": %q}}`, signing, text),
		"encryptionKey:\n  ekPub: |\n" + indent(text) + "signingKey:\n  ekPub: |\n" + indent(signing),
	} {
		if got, err := enroll.ParsePublicEKs([]byte(file)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %v, %v", file, got, err)
		}
	}
	for _, file := range []string{"", "{}", text + text[:60], string(key.Area()) + "x", want[0].String()} {
		if got, err := enroll.ParsePublicEKs([]byte(file)); err == nil {
			t.Errorf("%q gave %v", file, got)
		}
	}
}

func FuzzParsePublicEKs(f *testing.F) {
	key := quotetest.NewSigner()
	_, text := publicForms(key)
	f.Add([]byte(text))
	f.Add(key.Area())
	f.Fuzz(func(t *testing.T, data []byte) {
		if list, err := enroll.ParsePublicEKs(data); (err == nil) == (len(list) == 0) {
			t.Errorf("%v, %v", list, err)
		}
	})
}
