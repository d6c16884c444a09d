package tpm

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"

	"github.com/argos/argos/internal/attest/ekcert"
	"github.com/argos/argos/internal/attest/quote"
	"github.com/argos/argos/internal/test/swtpmtest"
	"github.com/argos/argos/internal/trusted/tpmid"
	"github.com/argos/argos/internal/trusted/tpmlink"
	"github.com/argos/argos/transcript"
)

var monitor = transcript.Digest{1, 2, 3}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A handler sees each command, and may answer it in the TPM's place or change the answer.
type handler func(code tpm2.TPMCC, command []byte, pass func() []byte) []byte

// A quirk puts a handler in front of a TPM.
type quirk struct {
	tpmlink.Socket
	handle handler
}

func (q quirk) Send(command []byte) ([]byte, error) {
	pass := func() []byte { return must(q.Socket.Send(command)) }
	return q.handle(tpm2.TPMCC(tpmlink.Code(command)), command, pass), nil
}

func openQuirky(t *testing.T, chip *swtpmtest.TPM, handle handler) *TPM {
	t.Helper()
	tpm := &TPM{link: tpmlink.New(quirk{tpmlink.Socket(chip.Socket), handle}), program: &monitor}
	if err := tpm.prepare(); err != nil {
		t.Fatal(err)
	}
	return tpm
}

func refuse(code tpm2.TPMRC) []byte {
	return binary.BigEndian.AppendUint32([]byte{0x80, 1, 0, 0, 0, 10}, uint32(code))
}

func open(t *testing.T, chip *swtpmtest.TPM) *TPM {
	t.Helper()
	tpm := must(Open(chip.Spec()))
	if err := tpm.MeasureSelf(monitor); err != nil {
		t.Fatal(err)
	}
	return tpm
}

func identity(tpm *TPM) *tpmid.Identity { return must(tpmid.Parse(must(tpm.Identity()))) }

// checkQuote verifies a new quote, and that PCR 23 holds the monitor.
func checkQuote(t *testing.T, tpm *TPM) (transcript.Quote, *quote.Quote) {
	t.Helper()
	head := transcript.Head{Size: 1}
	rand.Read(head.Start[:])
	q, err := tpm.Quote(head)
	if err != nil {
		t.Fatal(err)
	}
	checked := must(must(quote.ParseKey(tpm.akPublic)).Verify(q.Attest, q.Signature))
	pcrs := quote.PCRsOf(q)
	if err := checked.CheckPCRs(pcrs); err != nil {
		t.Fatal(err)
	}
	digest := head.Digest()
	if err := checked.CheckNonce(digest[:]); err != nil {
		t.Fatal(err)
	}

	bank := quote.Bank(q.Bank)
	want := bank.Sum(make([]byte, bank.Size()), monitor[:bank.Size()])
	if len(pcrs) != 9 || !bytes.Equal(pcrs[8].Value, want) {
		t.Fatalf("PCRs are %x, want nine that end with %x", pcrs, want)
	}
	return q, checked
}

func challenge(id *tpmid.Identity, ek int, name, secret []byte) []byte {
	key := must(tpm2.ImportEncapsulationKey(must(tpm2.Unmarshal[tpm2.TPMTPublic](id.EKs[ek].Public))))
	credential, seed, err := tpm2.CreateCredential(rand.Reader, key, name, secret)
	return must(tpmid.Challenge{EK: uint8(ek), Credential: credential, Seed: seed}, err).Marshal()
}

func checkActivation(t *testing.T, tpm *TPM) {
	t.Helper()
	id := identity(tpm)
	name := must(quote.ParseKey(id.AK)).Name()
	for ek := range id.EKs {
		secret := []byte(rand.Text())
		if got, err := tpm.Activate(challenge(id, ek, name, secret)); err != nil || !bytes.Equal(got, secret) {
			t.Fatalf("EK %d gave %q, %v", ek, got, err)
		}
	}
}

func TestSurvivesPowerCuts(t *testing.T) {
	t.Parallel()
	chip := swtpmtest.Start(t, swtpmtest.Options{})
	tpm := open(t, chip)
	first, before := checkQuote(t, tpm)
	checkActivation(t, tpm)
	for cut := range uint32(5) { // three would lock out a key without noDA
		chip.Stop()
		if _, err := tpm.Quote(transcript.Head{}); err == nil {
			t.Fatal("a TPM without power quoted")
		}
		chip.Restart(t)
		if cut == 0 {
			checkActivation(t, tpm)
		}
		if q, after := checkQuote(t, tpm); q.Key != first.Key || after.Resets != before.Resets+cut+1 {
			t.Fatalf("after cut %d: key %v, %d resets", cut, q.Key, after.Resets)
		}
	}
}

func TestClearsSlotsOfKilledProcesses(t *testing.T) {
	t.Parallel()
	chip := swtpmtest.Start(t, swtpmtest.Options{})
	for range 5 {
		checkQuote(t, open(t, chip))
	}
}

func TestFollowsPCRs(t *testing.T) {
	t.Parallel()
	tpm := open(t, swtpmtest.Start(t, swtpmtest.Options{}))
	checkQuote(t, tpm)
	for _, index := range []tpm2.TPMHandle{9, monitorPCR} {
		must(tpm2.PCREvent{PCRHandle: index, EventData: tpm2.TPM2BEvent{Buffer: []byte("later")}}.Execute(tpm.link))
	}
	if q, _ := checkQuote(t, tpm); bytes.Equal(q.PCRs[4].Value, make([]byte, 32)) {
		t.Error("PCR 9 is stale")
	}
}

func TestBanks(t *testing.T) {
	t.Parallel()
	q, _ := checkQuote(t, open(t, swtpmtest.Start(t, swtpmtest.Options{Banks: "sha1"})))
	if quote.Bank(q.Bank) != quote.SHA1 {
		t.Errorf("quoted bank %#x", q.Bank)
	}
	if _, err := Open(swtpmtest.Start(t, swtpmtest.Options{Banks: "sha384"}).Spec()); err == nil {
		t.Error("opened a TPM with no usable bank")
	}
}

func TestHostileChallenges(t *testing.T) {
	t.Parallel()
	tpm := open(t, swtpmtest.Start(t, swtpmtest.Options{}))
	id := identity(tpm)
	name := must(quote.ParseKey(id.AK)).Name()
	for ek := range id.EKs {
		good := challenge(id, ek, name, []byte("secret"))
		otherName := slices.Concat(name[:2], make([]byte, 32))
		bad := [][]byte{
			nil,
			good[:4],
			good[:len(good)-1],
			append(good, make([]byte, 600)...),
			challenge(id, ek, otherName, []byte("secret")),
		}
		for _, at := range []int{0, 1, 3, 5, 20, 50, len(good) - 1} {
			bad = append(bad, bytes.Clone(good))
			bad[len(bad)-1][at] ^= 0x10
		}
		for i, data := range bad {
			if secret, err := tpm.Activate(data); err == nil {
				t.Errorf("EK %d, challenge %d gave %q", ek, i, secret)
			}
		}
	}
	if loaded := must(tpm.link.Handles(tpm2.TPMHTTransient)); len(loaded) != 1 {
		t.Errorf("%d keys stay loaded", len(loaded))
	}
	checkActivation(t, tpm)
	checkQuote(t, tpm)
}

// Intel's chips keep their intermediates as one run of DER, cut across NV indexes.
func TestIntermediatesFromNV(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	ca := swtpmtest.NewCA(t)
	tpm := open(t, swtpmtest.Start(t, swtpmtest.Options{CA: ca}))
	issuers := must(ekcert.ParseBundle(must(os.ReadFile(ca.Roots(t)))))
	root := issuers[:1]
	chain := slices.Concat(issuers[1].Raw, []byte{0xff, 0xff})
	index := tpm2.TPMHandle(chainFirst)
	for part := range slices.Chunk(chain, 600) {
		public := tpm2.TPMSNVPublic{
			NVIndex:    index,
			NameAlg:    tpm2.TPMAlgSHA256,
			DataSize:   uint16(len(part)),
			Attributes: tpm2.TPMANV{OwnerWrite: true, OwnerRead: true, AuthRead: index == chainFirst, NoDA: true},
		}
		must(tpm2.NVDefineSpace{AuthHandle: tpm2.TPMRHOwner, PublicInfo: tpm2.New2B(public)}.Execute(tpm.link))
		must(tpm2.NVWrite{
			AuthHandle: tpm2.TPMRHOwner,
			NVIndex:    tpm2.NamedHandle{Handle: index, Name: *must(tpm2.NVName(&public))},
			Data:       tpm2.TPM2BMaxNVBuffer{Buffer: part},
		}.Execute(tpm.link))
		index++
	}
	id := identity(tpm)
	if index < chainFirst+2 || !bytes.Equal(id.Chain, chain) {
		t.Fatalf("read %d of %d bytes from %d indexes", len(id.Chain), len(chain), index-chainFirst)
	}
	certificate := must(ekcert.Parse(id.EKs[0].Certificate))
	if _, err := ekcert.Verify(certificate, root, must(ekcert.ParseBundle(id.Chain)), time.Now()); err != nil {
		t.Error(err)
	}
}

// everyOther gives the answer to every other command.
func everyOther(hits *atomic.Int64, answer []byte) handler {
	return func(_ tpm2.TPMCC, _ []byte, pass func() []byte) []byte {
		if hits.Add(1)%2 == 1 {
			return answer
		}
		return pass()
	}
}

// smallNV refuses NV reads over a limit, which it may or may not declare.
func smallNV(hits *atomic.Int64, limit uint32, declared bool) handler {
	return func(code tpm2.TPMCC, command []byte, pass func() []byte) []byte {
		if code == tpm2.TPMCCNVRead && uint32(binary.BigEndian.Uint16(command[len(command)-4:])) > limit {
			return refuse(tpm2.TPMRCValue)
		}
		response := pass()
		if code == tpm2.TPMCCGetCapability && binary.BigEndian.Uint32(command[14:]) == uint32(tpm2.TPMPTNVBufferMax) {
			hits.Add(1)
			binary.BigEndian.PutUint32(response[len(response)-4:], limit)
			if !declared {
				response[len(response)-5]++ // the next property instead
			}
		}
		return response
	}
}

// pagesOfOne lists one capability at a time.
func pagesOfOne(hits *atomic.Int64) handler {
	return func(code tpm2.TPMCC, command []byte, pass func() []byte) []byte {
		if code == tpm2.TPMCCGetCapability {
			hits.Add(1)
			binary.BigEndian.PutUint32(command[18:], 1)
		}
		return pass()
	}
}

func TestQuirks(t *testing.T) {
	if testing.Short() {
		t.Skip("long: run without -short")
	}
	t.Parallel()
	chip := swtpmtest.Start(t, swtpmtest.Options{CA: swtpmtest.NewCA(t)})
	want := identity(open(t, chip))
	certified := 0
	for _, ek := range want.EKs {
		if len(ek.Certificate) == 0 {
			continue
		}
		certificate := must(ekcert.Parse(ek.Certificate))
		if must(ekcert.Fingerprint(certificate.PublicKey)) == must(ek.Fingerprint()) {
			certified++
		}
	}
	if certified != 2 {
		t.Fatalf("%d keys match their certificates, want RSA-2048 and P-384", certified)
	}

	var hits atomic.Int64
	for name, handle := range map[string]handler{
		"retry":                 everyOther(&hits, refuse(tpm2.TPMRCRetry)),
		"yielded":               everyOther(&hits, refuse(tpm2.TPMRCYielded)),
		"testing":               everyOther(&hits, refuse(tpm2.TPMRCTesting)),
		"retries used up":       everyOther(&hits, nil),
		"small NV reads":        smallNV(&hits, 100, true),
		"undeclared NV maximum": smallNV(&hits, 768, false),
		"pages of one":          pagesOfOne(&hits),
	} {
		t.Run(name, func(t *testing.T) {
			hits.Store(0)
			tpm := openQuirky(t, chip, handle)
			if got := identity(tpm); fmt.Sprint(got) != fmt.Sprint(want) || hits.Load() == 0 {
				t.Errorf("the identity differs after %d injections", hits.Load())
			}
			checkActivation(t, tpm)
			checkQuote(t, tpm)
		})
	}
}

func TestStallAndLateAnswer(t *testing.T) {
	t.Parallel()
	chip := swtpmtest.Start(t, swtpmtest.Options{})
	release := make(chan struct{})
	tpm := openQuirky(t, chip, func(code tpm2.TPMCC, _ []byte, pass func() []byte) []byte {
		if code == tpm2.TPMCCQuote {
			<-release
		}
		return pass()
	})
	tpm.link.Timeout = 20 * time.Millisecond
	for range 2 {
		if _, err := tpm.Quote(transcript.Head{}); !errors.Is(err, tpmlink.ErrStalled) {
			t.Fatalf("got %v", err)
		}
	}
	close(release)
	tpm.link.Timeout = time.Minute
	checkQuote(t, tpm)
}
