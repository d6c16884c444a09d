// This program scores encrypted rows of four features with a logistic model.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/he/hefloat"
	"github.com/tuneinsight/lattigo/v5/utils/bignum"

	"github.com/argos/argos/client"
	"github.com/argos/argos/fhe/custom"
	"github.com/argos/argos/verifier"
)

var params = must(hefloat.NewParametersFromLiteral(hefloat.ParametersLiteral{
	LogN:            13,
	LogQ:            []int{45, 40, 40, 40},
	LogP:            []int{50},
	LogDefaultScale: 40,
}))

// With features from -1 to 1, the weighted sum stays within ±4, where the cubic is near the sigmoid.
var (
	weights   = []float64{1.5, -1, 0.5, 1}
	rotations = []int{1, 2}
	sigmoid   = bignum.NewPolynomial(bignum.Monomial, []float64{0.5, 0.197, 0, -0.004}, nil)
)

// score leaves each row's score in the slot of its first feature.
func score(eval *hefloat.Evaluator, inputs []*rlwe.Ciphertext) ([]*rlwe.Ciphertext, error) {
	if len(inputs) != 1 {
		return nil, errors.New("the rows must be in one ciphertext")
	}
	sum, err := eval.MulNew(inputs[0], slices.Repeat(weights, params.MaxSlots()/len(weights)))
	if err != nil {
		return nil, err
	}
	if err := eval.Rescale(sum, sum); err != nil {
		return nil, err
	}
	for _, k := range rotations {
		rotated, err := eval.RotateNew(sum, k)
		if err != nil {
			return nil, err
		}
		if err := eval.Add(sum, rotated, sum); err != nil {
			return nil, err
		}
	}
	scores, err := hefloat.NewPolynomialEvaluator(params, eval).Evaluate(sum, sigmoid, params.DefaultScale())
	return []*rlwe.Ciphertext{scores}, err
}

func main() {
	if len(os.Args) == 1 { // as the monitor launches it
		check(custom.Serve("score", hefloat.NewEvaluator(params, nil), score))
		return
	}
	if len(os.Args) != 3 {
		log.Fatal("usage: score SERVER POLICY-FILE")
	}
	policy := must(verifier.ParsePolicy(must(os.ReadFile(os.Args[2]))))
	server := must(client.New(os.Args[1], policy))

	generator := rlwe.NewKeyGenerator(params)
	secret := generator.GenSecretKeyNew()
	keys := rlwe.NewMemEvaluationKeySet(
		generator.GenRelinearizationKeyNew(secret),
		generator.GenGaloisKeysNew(params.GaloisElements(rotations), secret)...)

	rows := [][]float64{{1, 0, 0, 0}, {0.5, -1, 1, 0.25}, {-1, 1, 0, -0.5}, {0, 0, 0, 0}}
	encoder := hefloat.NewEncoder(params)
	plaintext := hefloat.NewPlaintext(params, params.MaxLevel())
	check(encoder.Encode(slices.Concat(rows...), plaintext))
	input := must(rlwe.NewEncryptor(params, secret).EncryptNew(plaintext))

	session := must(custom.NewSession(server, custom.Program{Name: "score", Parameters: params}, keys))
	result := must(session.Evaluate(context.Background(), input))
	fmt.Fprintln(os.Stderr, result.Verdict)
	outputs := result.Outputs

	slots := make([]float64, params.MaxSlots())
	check(encoder.Decode(rlwe.NewDecryptor(params, secret).DecryptNew(outputs[0]), slots))
	for i := range rows {
		fmt.Printf("row %d: %.2f\n", i, slots[i*len(weights)])
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
