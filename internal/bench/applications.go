package bench

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/argos/argos/client"
	"github.com/argos/argos/internal/bench/rig"
	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/pir"
	pirserver "github.com/argos/argos/pir/server"
	"github.com/argos/argos/psi"
	psiserver "github.com/argos/argos/psi/server"
)

// An application is PIR or PSI, on made-up data whose answers are known.
type application struct {
	name    string
	source  func(dst []byte, i int) []byte // appends record i as a user's file has it
	build   func(*importer.Job) (*dataset.State, error)
	memory  func(records int, file io.Reader) (uint64, error)
	queries []query
	scheme  dataset.Scheme
}

type query struct {
	name string
	ask  ask
}

// An ask goes through the application's real client, and fails on a wrong answer.
type ask func(ctx context.Context, c *client.Client, records int) error

const recordSize = 128

var lookup = application{
	name:    "pir",
	source:  appendRecord,
	build:   func(j *importer.Job) (*dataset.State, error) { return j.Indexed(recordSize) },
	memory:  func(_ int, file io.Reader) (uint64, error) { return pirserver.Memory(file) },
	queries: []query{{"PIR", getRecords(1)}},
}

var keyedLookup = application{
	name:   "pir",
	source: appendRow,
	build:  func(j *importer.Job) (*dataset.State, error) { return j.Keyed(importer.KeyedOptions{Key: "key"}) },
	memory: lookup.memory,
}

var match = application{
	name:   "psi",
	source: appendItem,
	build: func(j *importer.Job) (*dataset.State, error) {
		var options importer.SetOptions
		rand.Read(options.Salt[:])
		return j.Set(options)
	},
	memory:  func(records int, _ io.Reader) (uint64, error) { return psiserver.Memory(uint64(records), 0) },
	queries: []query{{"PSI of 1", matchItems(1)}, {"PSI of 3,000", matchItems(3000)}},
}

func appendRecord(dst []byte, i int) []byte {
	random := mathrand.NewPCG(0, uint64(i))
	for range recordSize / 8 {
		dst = binary.LittleEndian.AppendUint64(dst, random.Uint64())
	}
	return dst
}

// getRecords asks for n records in one exchange.
func getRecords(n int) ask {
	return func(ctx context.Context, c *client.Client, records int) error {
		first := mathrand.N(records - n + 1)
		indexes := make([]uint64, n)
		for i := range indexes {
			indexes[i] = uint64(first + i)
		}
		answer, err := pir.GetIndex(ctx, c, "pir", indexes...)
		if err != nil {
			return err
		}
		for i := range n {
			if !bytes.Equal(answer.Records[i], appendRecord(nil, first+i)) {
				return fmt.Errorf("record %d came back wrong", first+i)
			}
		}
		return nil
	}
}

// A row's key and value together have recordSize bytes.
const keySize = 16

func rowKey(i int) string { return fmt.Sprintf("%0*x", keySize, i) }

func rowValue(i int) string {
	return base64.StdEncoding.EncodeToString(appendRecord(nil, i))[:recordSize-keySize]
}

func appendRow(dst []byte, i int) []byte {
	if i == 0 {
		dst = append(dst, "key,value\n"...)
	}
	return fmt.Appendf(dst, "%s,%s\n", rowKey(i), rowValue(i))
}

// getRows asks for n keys in one exchange.
func getRows(n int) ask {
	return func(ctx context.Context, c *client.Client, records int) error {
		first := mathrand.N(records - n + 1)
		keys := make([]string, n)
		for i := range keys {
			keys[i] = rowKey(first + i)
		}
		answer, err := pir.Get(ctx, c, "pir", keys...)
		if err != nil {
			return err
		}
		for i, key := range keys {
			if !slices.Equal(slices.Concat(answer.Entries[i].Rows...), []string{rowValue(first + i)}) {
				return fmt.Errorf("the row of %s came back wrong", key)
			}
		}
		return nil
	}
}

func item(i int) string { return "item" + strconv.Itoa(i) }

func appendItem(dst []byte, i int) []byte {
	dst = append(dst, item(i)...)
	return append(dst, '\n')
}

// matchItems asks for n items, of which the first half, or the whole set, are members.
func matchItems(n int) ask {
	return func(ctx context.Context, c *client.Client, records int) error {
		members := min((n+1)/2, records)
		items := make([]string, n)
		for i := range items {
			items[i] = item(records - members + i)
		}
		result, err := psi.Match(ctx, c, "psi", items)
		if err != nil {
			return err
		}
		same := func(m psi.Member, want string) bool { return m.Item == want }
		if !slices.EqualFunc(result.Matches, items[:members], same) {
			return fmt.Errorf("the intersection came back wrong, with %d items for %d", len(result.Matches), members)
		}
		return nil
	}
}

var errMemory = errors.New("too little memory")

// workload builds a dataset, in place of the application's last, if that many
// copies of it can be served at once.
func (r *run) workload(ctx context.Context, a application, records, copies int) (rig.Workload, error) {
	w := rig.Workload{Args: r.enclaveArgs(a.name), Dataset: filepath.Join(r.Dir, a.name+".argos")}
	file, err := os.Create(w.Dataset)
	if err != nil {
		return w, err
	}
	defer file.Close()
	// A record takes no more than the last one, and exactly that if all are of one size.
	job := &importer.Job{
		Source:   &source{a: a, records: records},
		Name:     "-",
		Size:     int64(records) * int64(len(a.source(nil, records-1))),
		Output:   file,
		TempDir:  r.Dir,
		Progress: func(string, int64, int64) error { return ctx.Err() },

		ChooseScheme: func(dataset.Header, uint64) dataset.Scheme { return a.scheme },
	}
	state, err := a.build(job)
	if err != nil {
		return w, err
	}
	w.Commitment = state.Commitment()
	if w.Memory, err = a.memory(records, file); err != nil {
		return w, err
	}
	if memory := w.Memory * uint64(copies); memory > r.memory {
		return w, fmt.Errorf("%w: %s on %s records needs %s, and %s is available",
			errMemory, a.name, humanize.Comma(int64(records)), humanize.IBytes(memory), humanize.IBytes(r.memory))
	}
	return w, nil
}

// A source makes a user's file as it is read.
type source struct {
	a             application
	records, next int
	pending       bytes.Buffer
}

func (s *source) Read(p []byte) (int, error) {
	for ; s.pending.Len() < len(p) && s.next < s.records; s.next++ {
		s.pending.Write(s.a.source(s.pending.AvailableBuffer(), s.next))
	}
	return s.pending.Read(p)
}

// A recorder is a client that keeps its evaluation keys and its last exchange.
type recorder struct {
	client *client.Client
	http   http.Transport
	keys   [][]byte
	last   *client.Result
}

func newRecorder(s *rig.Server) (r *recorder, err error) {
	r = new(recorder)
	r.client, err = client.New(s.URL, s.Policy,
		client.KeepInputs(),
		client.WithHTTPClient(&http.Client{Transport: r}),
		client.OnVerified(func(results []*client.Result) { r.last = results[0] }))
	return r, err
}

// RoundTrip copies an upload of keys, which no [client.Result] holds. PIR's is one call.
func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Query().Has("upload") {
		body, err := request.GetBody()
		if err != nil {
			return nil, err
		}
		keys, err := io.ReadAll(body)
		if err != nil {
			return nil, err
		}
		r.keys = [][]byte{keys}
	}
	return r.http.RoundTrip(request)
}
