package cli

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/argos/argos/fhe"
	"github.com/argos/argos/fhe/internal/vectors/documents"
	"github.com/argos/argos/internal/base/safetext"
	"github.com/argos/argos/internal/cli/cmdenv"
)

// A searchAnswer is each query's hits, of which all have equally many.
type searchAnswer struct {
	hits      [][]fhe.Hit
	documents *documents.Documents // nil, or in the order of indexes
}

func (a *searchAnswer) indexes() (indexes []uint64) {
	for _, hit := range slices.Concat(a.hits...) {
		indexes = append(indexes, uint64(hit.Index))
	}
	return indexes
}

// document returns the position of a hit's document.
func (a *searchAnswer) document(query, rank int) int { return query*len(a.hits[0]) + rank }

// Notes names the hits that have no document.
func (a *searchAnswer) Notes() (notes []string) {
	if a.documents == nil {
		return nil
	}
	d := a.documents
	for i, index := range a.indexes() {
		if d.Rows != nil && d.Rows[i] == nil || d.Records != nil && d.Records[i] == nil {
			notes = append(notes, fmt.Sprint("not found: the document of index ", index))
		}
	}
	return notes
}

type jsonHit struct {
	Index    int             `json:"index"`
	Score    float64         `json:"score"`
	Document json.RawMessage `json:"document,omitempty"`
}

func (a *searchAnswer) MarshalJSON() (_ []byte, err error) {
	lists := make([][]jsonHit, len(a.hits))
	for query, hits := range a.hits {
		for rank, hit := range hits {
			shown := jsonHit{Index: hit.Index, Score: hit.Score}
			if shown.Document, err = a.documentJSON(a.document(query, rank)); err != nil {
				return nil, err
			}
			lists[query] = append(lists[query], shown)
		}
	}
	return json.Marshal(lists)
}

// documentJSON is a row's cells by column, a record in base64, or null for one that is absent.
func (a *searchAnswer) documentJSON(i int) (json.RawMessage, error) {
	switch d := a.documents; {
	case d == nil:
		return nil, nil
	case d.Records != nil:
		return json.Marshal(d.Records[i])
	case d.Rows[i] == nil:
		return json.RawMessage("null"), nil
	default:
		return json.Marshal(cmdenv.ByColumn(d.Columns, d.Rows[i]))
	}
}

// print returns [cmdenv.ErrNoMatch], after printing, if a document is absent.
func (a *searchAnswer) print(cmd *cobra.Command, asJSON bool) (err error) {
	var bound float64
	for _, hit := range slices.Concat(a.hits...) {
		bound = max(bound, hit.Bound)
	}
	cmd.PrintErrf("error bound of the scores: ±%.2g\n", bound)
	notes := a.Notes()
	for _, note := range notes {
		cmd.PrintErrln(note)
	}

	if asJSON {
		err = json.NewEncoder(cmd.OutOrStdout()).Encode(a)
	} else {
		err = a.writeCSV(cmd.OutOrStdout())
	}
	if err == nil && len(notes) > 0 {
		return cmdenv.ErrNoMatch
	}
	return err
}

func (a *searchAnswer) writeCSV(out io.Writer) error {
	w := csv.NewWriter(out)
	write := func(own, foreign []string) {
		for _, text := range foreign {
			own = append(own, safetext.Cell(safetext.Lines(text)))
		}
		_ = w.Write(own) // w.Error reports a failure of any write
	}

	write([]string{"query", "index", "score"}, a.documentColumns())
	for query, hits := range a.hits {
		for rank, hit := range hits {
			own := []string{strconv.Itoa(query), strconv.Itoa(hit.Index), fmt.Sprint(hit.Score)}
			write(own, a.documentCells(a.document(query, rank)))
		}
	}
	w.Flush()
	return w.Error()
}

// documentColumns leaves out the key, which is the index.
func (a *searchAnswer) documentColumns() []string {
	switch d := a.documents; {
	case d == nil:
		return nil
	case d.Records != nil:
		return []string{"document"}
	default:
		return d.Columns[1:]
	}
}

// documentCells shows a record as text, without the zeros that pad it.
func (a *searchAnswer) documentCells(i int) []string {
	switch d := a.documents; {
	case d == nil:
		return nil
	case d.Records != nil:
		return []string{string(bytes.TrimRight(d.Records[i], "\x00"))}
	case d.Rows[i] == nil:
		return make([]string, len(d.Columns)-1)
	default:
		return d.Rows[i][1:]
	}
}
