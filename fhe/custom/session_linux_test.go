package custom

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/schemes/bgv"
	"github.com/tuneinsight/lattigo/v5/schemes/ckks"

	"github.com/argos/argos/fhe/custom/testdata/parameters"
	"github.com/argos/argos/internal/serve/cheat"
	"github.com/argos/argos/internal/test/testenv"
	"github.com/argos/argos/verifier"
)

// serve starts a server of one of customenclave's programs, with more fields for its
// configuration, and adds the program to the policy.
func serve(t testing.TB, service, name, fields string) *testenv.Server {
	t.Helper()
	path := testenv.Program(t, "./fhe/custom/testdata/customenclave")
	config := fmt.Sprintf("enclaves:\n  %s: {program: %q, args: [%s], %s}\n", service, path, name, fields)
	s := testenv.Start(t, testenv.Options{Config: config})
	s.Argos("policy", "program", name, path, "--arg", name).Must(t)
	return s
}

// A user holds a BGV secret.
type user struct {
	params bgv.Parameters
	secret *rlwe.SecretKey
	keys   *rlwe.MemEvaluationKeySet
}

func newUser(params bgv.Parameters, rotations ...int) user {
	generator := rlwe.NewKeyGenerator(params)
	secret := generator.GenSecretKeyNew()
	galois := generator.GenGaloisKeysNew(params.GaloisElements(rotations), secret)
	return user{params, secret, rlwe.NewMemEvaluationKeySet(generator.GenRelinearizationKeyNew(secret), galois...)}
}

func (u user) session(s *testenv.Server, name string) *Session {
	return must(NewSession(s.Client(), Program{Name: name, Parameters: u.params}, u.keys))
}

func (u user) encrypt(values ...uint64) *rlwe.Ciphertext {
	pt := bgv.NewPlaintext(u.params, u.params.MaxLevel())
	must(pt, bgv.NewEncoder(u.params).Encode(values, pt))
	return must(rlwe.NewEncryptor(u.params, u.secret).EncryptNew(pt))
}

// expect has a session evaluate the inputs, and checks the first slot of its output.
func (u user) expect(t testing.TB, s *Session, want uint64, inputs ...*rlwe.Ciphertext) {
	t.Helper()
	result, err := s.Evaluate(t.Context(), inputs...)
	if err != nil {
		t.Error(err)
		return
	}
	got := make([]uint64, 1)
	err = bgv.NewEncoder(u.params).Decode(rlwe.NewDecryptor(u.params, u.secret).DecryptNew(result.Outputs[0]), got)
	if err != nil || got[0] != want || result.Verdict == nil {
		t.Errorf("got %d and %v, want %d and a verdict", got[0], err, want)
	}
}

func expectFailure(t *testing.T, want error, s *Session, inputs ...*rlwe.Ciphertext) {
	t.Helper()
	result, err := s.Evaluate(t.Context(), inputs...)
	if result != nil || !errors.Is(err, verifier.ErrFailed) || !errors.Is(err, want) {
		t.Errorf("got %v and %v, want %v", result, err, want)
	}
}

func TestAnIntegerProgram(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	s := serve(t, "product", "product", "")
	u := newUser(parameters.Integer())
	x, y := u.encrypt(6), u.encrypt(7)

	t.Run("keeps clients apart", func(t *testing.T) {
		var group sync.WaitGroup
		for i := range uint64(4) {
			group.Go(func() {
				other := newUser(u.params)
				other.expect(t, other.session(s, "product"), 3*i, other.encrypt(3), other.encrypt(i))
			})
		}
		group.Wait()
	})

	t.Run("takes inputs of several messages", func(t *testing.T) {
		u.expect(t, u.session(s, "product"), 42+60*6,
			append(ciphertexts{x, y}, slices.Repeat(ciphertexts{x}, 60)...)...)
	})

	t.Run("outlives its errors and panics", func(t *testing.T) {
		session := u.session(s, "product")
		enclave := s.Enclave("product")
		for want, inputs := range map[string]ciphertexts{"failed on this input": {x}, "three is a crowd": {x, x, x}} {
			_, err := session.Evaluate(t.Context(), inputs...)
			expectError(t, err, want)
		}
		_, err := must(NewSession(s.Client(), session.program, nil)).Evaluate(t.Context(), x, y)
		expectError(t, err, "key is missing")
		u.expect(t, session, 42, x, y)
		if s.Enclave("product") != enclave {
			t.Error("the enclave was relaunched")
		}
	})

	t.Run("gets keys once, and again after a restart", func(t *testing.T) {
		var uploaded atomic.Int64
		watched := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
			if strings.HasPrefix(string(r.Body), "argos/keys/") {
				uploaded.Add(1)
			}
			return honest(r)
		})
		session := u.session(watched, "product")
		u.expect(t, session, 42, x, y)
		u.expect(t, session, 36, x, x)
		s.Restart()
		u.expect(t, session, 49, y, y)
		if n := uploaded.Load(); n != 2 {
			t.Errorf("%d uploads", n)
		}
	})

	t.Run("gives nothing that fails a check", func(t *testing.T) {
		expectFailure(t, verifier.ErrFailed, u.session(s.Dishonest(cheat.FlipOutput), "product"), x, y)

		// These parameters give ciphertexts of the same shape, which the enclave would misread.
		literal := u.params.ParametersLiteral()
		literal.PlaintextModulus = 786433
		other := newUser(must(bgv.NewParametersFromLiteral(literal)))
		_, err := other.session(s, "product").Evaluate(t.Context(), x, y)
		expectError(t, err, "verification failed: the server's product has other parameters")

		padded := s.Dishonest(func(r cheat.Request, honest func(cheat.Request) cheat.Response) cheat.Response {
			response := honest(r)
			if r.URL.Query().Has("more") && !r.URL.Query().Has("upload") {
				response.Body = append(response.Body, 0)
			}
			return response
		})
		_, err = u.session(padded, "product").Evaluate(t.Context(), slices.Repeat(ciphertexts{x}, 60)...)
		expectError(t, err, "verification failed: the server answered a request before its end")

		// The auditor has another build in the program's place.
		served := sha256.Sum256(must(os.ReadFile(testenv.Program(t, "./fhe/custom/testdata/customenclave"))))
		policy := strings.Replace(string(s.Policy().Bytes()), fmt.Sprintf("%x", served), strings.Repeat("ab", 32), 1)
		must(policy, os.WriteFile(s.PolicyPath, []byte(policy), 0o600))
		expectFailure(t, verifier.ErrProgram, u.session(s, "product"), x, y)
	})
}

func TestARealProgramWithADataset(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	path := filepath.Join(t.TempDir(), "factor.txt")
	write := func(text string) { must(path, os.WriteFile(path, []byte(text), 0o600)) }
	write("2.5 and the rest\n")
	s := serve(t, "factor", "scale", fmt.Sprintf("dataset: %q", path))
	s.Argos("policy", "pin", "factor", s.Argos("fhe", "commit", path).Must(t)).Must(t)

	secret := rlwe.NewKeyGenerator(reals).GenSecretKeyNew()
	encoder := ckks.NewEncoder(reals)
	pt := ckks.NewPlaintext(reals, 1)
	must(pt, encoder.Encode([]float64{-3}, pt))
	input := must(rlwe.NewEncryptor(reals, secret).EncryptNew(pt))
	session := func() *Session {
		return must(NewSession(s.Client(), Program{Name: "scale", Dataset: "factor", Parameters: reals}, nil))
	}

	result := must(session().Evaluate(t.Context(), input))
	got := make([]float64, 1)
	err := encoder.Decode(rlwe.NewDecryptor(reals, secret).DecryptNew(result.Outputs[0]), got)
	if err != nil || math.Abs(got[0]+7.5) > 1e-3 {
		t.Errorf("got %v and %v", got, err)
	}

	write("2.5 and another rest\n")
	s.Restart()
	expectFailure(t, verifier.ErrDataset, session(), input)
}
