package vectorfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/argos/argos/fhe/internal/vectors"
	"github.com/argos/argos/internal/data/table"
)

var tables = map[string]string{
	"x,y\n1,2.5\n-3,4e-2\n":                         "[[1 2.5] [-3 0.04]] [x y]",
	"x;y\r\n1;2,5\r\n;\r\n\r\n-3;0,04\r\n":          "[[1 2.5] [-3 0.04]] [x y]",
	"title,x,day,y\na,1,2024-01-02,2.5\n":           "[[1 2.5]] [x y]",
	"id,v\n7,\"[1, 2.5]\"\n8,[-3.   0.04]\n":        "[[1 2.5] [-3 0.04]] []",
	`{"v": [-1e-05, 2], "text": "[1] is a source"}`: "[[-1e-05 2]] []",
	"x,y\n1,2\n3,o.5\n":                             `line 3: "o.5"`,
	"x,y\n1,NaN\n":                                  `line 2: the row has no value in column "y"`,
	"x,y\n1,inf\n":                                  "line 2: the row has an infinite value",
	"x,y\n0,1e-40\n":                                "line 2: the row is not zero",
	"id,v\n7,[1 2 ... 9]\n":                         `has "..." in its list`,
	"id,v\n7,[1 2 nan]\n":                           "not a number (NaN)",
	"id,v\n7,[1 2]\n8,\n":                           "line 3: column \"v\" has \"\", which is not a list",
	"a,1,2.5\nb,3,4\n":                              table.ErrNumericHeader.Error(),
	"a,[1 2]\nb,[3 4]\n":                            table.ErrNumericHeader.Error(),
	`{"id": 7, "v": ["1", "2"]}`:                    "[[1 2]] []",
	`{"id": 7, "v": [null, 1, 2]}`:                  `has "null" in its list`,
	`{"id": 7, "v": [[1, 2]]}`:                      `has "[1" in its list`,
	"id,v\n7,\n8,[1 2]\n":                           "line 2: column \"v\" has \"\", which is not a list",
	"x,y\n":                                         "there are no vectors",
	"a,b\nc,d\n":                                    "no column of numbers",
	"x\n" + strings.Repeat("1\n", 4097):             "4097 queries",
}

func TestTables(t *testing.T) {
	for text, want := range tables {
		queries, columns, err := ReadQueries(strings.NewReader(text), "file", table.Options{})
		got := fmt.Sprint(queries, columns)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.50q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzQueries(f *testing.F) {
	for text := range tables {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		queries, columns, err := ReadQueries(strings.NewReader(text), "file", table.Options{})
		if err != nil {
			return
		}
		for _, query := range queries {
			named := len(columns) == 0 || len(columns) == len(query)
			if len(query) != len(queries[0]) || !named || vectors.CheckRange(query) != nil {
				t.Fatalf("%q gave %v under %q", text, queries, columns)
			}
		}
	})
}
