// Command customenclave is the programs that the tests serve. Its argument names one.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/tuneinsight/lattigo/v5/core/rlwe"
	"github.com/tuneinsight/lattigo/v5/he/heint"
	"github.com/tuneinsight/lattigo/v5/schemes/bgv"
	"github.com/tuneinsight/lattigo/v5/schemes/ckks"

	"github.com/argos/argos/fhe/custom"
	"github.com/argos/argos/fhe/custom/testdata/parameters"
)

type ciphertexts = []*rlwe.Ciphertext

// product multiplies two inputs, and adds any others. It panics on one, and refuses three.
func product(eval *bgv.Evaluator, inputs ciphertexts) (ciphertexts, error) {
	if len(inputs) == 3 {
		return nil, errors.New("three is a crowd")
	}
	total, err := eval.MulRelinNew(inputs[0], inputs[1])
	for _, ct := range inputs[2:] {
		err = errors.Join(err, eval.Add(total, ct, total))
	}
	return ciphertexts{total}, err
}

// loadFactor reads only the dataset's first number.
func loadFactor(dataset io.Reader) (custom.Func[*ckks.Evaluator], error) {
	var factor float64
	if _, err := fmt.Fscan(dataset, &factor); err != nil {
		return nil, err
	}
	return func(eval *ckks.Evaluator, inputs ciphertexts) (ciphertexts, error) {
		return inputs, eval.Mul(inputs[0], factor, inputs[0])
	}, nil
}

// rotate uses each of the client's Galois keys once.
func rotate(eval *heint.Evaluator, inputs ciphertexts) (ciphertexts, error) {
	for _, element := range eval.GetGaloisKeysList() {
		if err := eval.Automorphism(inputs[0], element, inputs[0]); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func serve(name string) error {
	switch name {
	case "scale":
		return custom.ServeDataset(name, ckks.NewEvaluator(parameters.Real(), nil), loadFactor)
	case "rotate":
		return custom.Serve(name, heint.NewEvaluator(heint.Parameters{Parameters: parameters.Large()}, nil), rotate)
	}
	return custom.Serve(name, bgv.NewEvaluator(parameters.Integer(), nil), product)
}

func main() {
	if err := serve(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
