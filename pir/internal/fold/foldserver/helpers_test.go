package foldserver

import (
	"bytes"
	"testing"

	"github.com/argos/argos/enclave"
	"github.com/argos/argos/pir/internal/pirtest"
	"github.com/argos/argos/pir/internal/request"
)

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("long: run without -short")
	}
}

// shards are the versions of one dataset's shards.
type shards []*version

func load(t testing.TB, file []byte, count int) shards {
	t.Helper()
	var all shards
	for _, part := range pirtest.Split(t, file, count) {
		v, err := Load(pirtest.Open(t, part))
		pirtest.Must(t, err)
		all = append(all, v.(*version))
	}
	return all
}

func (s shards) close() {
	for _, v := range s {
		_ = v.Close()
	}
}

func update(t testing.TB, v enclave.Updater, delta []byte) *version {
	t.Helper()
	next, err := v.Update(bytes.NewReader(delta))
	pirtest.Must(t, err)
	return next.(*version)
}

func keysInput(r *request.Request) []byte {
	uploader, _ := r.KeyUploader()
	return uploader.KeysInput()
}
