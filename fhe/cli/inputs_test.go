package cli

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzInputs(f *testing.F) {
	f.Add([]byte(`{"x": [1, null, 2.5e1], "name": ["a", "b", true]}`))
	f.Fuzz(func(t *testing.T, object []byte) {
		if !json.Valid(object) {
			return
		}
		rows, err := readInputs(bytes.TrimSpace(object))
		for n := 0; err == nil; n++ {
			if n > len(object) {
				t.Fatal("more rows than bytes")
			}
			_, err = rows.Next()
		}
	})
}
