package tpmlink

import (
	"bytes"
	"testing"
)

func FuzzReadFrame(f *testing.F) {
	f.Add([]byte{0x80, 1, 0, 0, 0, 11, 0, 0, 0, 0, 7, 8})
	f.Add([]byte{0x80, 1, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0})
	f.Add([]byte{0x80, 1, 0, 0, 0, 9, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		stream := bytes.NewReader(data)
		frame, err := ReadFrame(stream)
		consumed := data[:len(data)-stream.Len()]
		if err == nil && (len(frame) > maxFrame || !bytes.Equal(frame, consumed)) {
			t.Errorf("read %x from %x", frame, data)
		}
	})
}
