package dataset

import (
	"bytes"
	"testing"
)

func FuzzCutEntry(f *testing.F) {
	f.Add(AppendEntry(nil, []byte("key"), nil))
	f.Add([]byte{0x80, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		key, value, rest, ok := CutEntry(data)
		if ok && !bytes.Equal(append(AppendEntry(nil, key, value), rest...), data) {
			t.Fatal("an accepted entry does not encode back")
		}
	})
}
