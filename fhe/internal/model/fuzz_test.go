package model_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/argos/argos/fhe/internal/model"
	"github.com/argos/argos/fhe/internal/model/modeltest"
	"github.com/argos/argos/internal/data/dataset"
)

const recordSize = 1024

// pack wraps any details and weights in a dataset that is itself well formed.
func pack(details, weights []byte) ([]byte, error) {
	var records []dataset.Record
	for value := range slices.Chunk(weights, recordSize) {
		records = append(records, dataset.Record{Value: slices.Concat(value, make([]byte, recordSize-len(value)))})
	}
	return dataset.Encode(dataset.Header{Kind: dataset.Model, Details: details}, dataset.Salt{1}, records)
}

func unpack(t testing.TB, plan *model.Plan) (details, weights []byte) {
	r, err := dataset.NewReader(bytes.NewReader(modeltest.File(t, plan)))
	if err != nil {
		t.Fatal(err)
	}
	_, err = r.Read(func(record dataset.Record) error {
		weights = append(weights, record.Value...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return r.Header.Details, bytes.TrimRight(weights, "\x00")
}

func FuzzLoad(f *testing.F) {
	for _, plan := range plans() {
		details, weights := unpack(f, plan)
		f.Add(details, weights)
		f.Add(append(slices.Clone(details), 0), weights)
		f.Add(details, slices.Concat(weights, make([]byte, 8), []byte{1}))
	}
	f.Fuzz(func(t *testing.T, details, weights []byte) {
		file, err := pack(details, weights)
		if err != nil {
			return
		}
		plan, err := load(file)
		if err != nil {
			return
		}
		if !bytes.Equal(modeltest.File(t, plan), file) {
			t.Fatal("a plan has two encodings")
		}
		if plan.Check(noiseless(plan)) != nil {
			return
		}
		for _, row := range modeltest.Rows(plan, 4) {
			features, _ := plan.Features(row)
			outputs := plan.Run(features)
			if !(-1 <= slices.Min(outputs) && slices.Max(outputs) <= 1) {
				t.Fatalf("a checked plan gives %v", outputs)
			}
			plan.Predict(plan.Unscale(outputs))
		}
	})
}
