package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strings"
	"testing"
)

func cells(text string, o Options) (string, error) {
	r, err := NewReader(strings.NewReader(text), "t", o)
	if err != nil {
		return "", err
	}
	columns, err := r.Selected()
	if err != nil {
		return "", err
	}
	var out []string
	for row := r.Names; err == nil; row, err = r.Next() {
		for _, c := range columns {
			out = append(out, row[c])
		}
	}
	if !errors.Is(err, io.EOF) {
		return "", err
	}
	return strings.Join(out, "|"), nil
}

const utf16Table = "\xff\xfei\x00d\x00\t\x00n\x00a\x00m\x00e\x00\n\x00" +
	"0\x000\x007\x00\t\x00\xe9\x00,\x00 \x00b\x00\n\x00" +
	"8\x00\t\x00c\x00"

var spellings = map[string]Options{
	"id,name\n007,\"é, b\"\n8,c\n":                                 {},
	"\uFEFF\"id\",\"name \"\r\n\r\n007,\"é, b\"\r\n,\r\n  \r\n8,c": {},
	"id;name;\r007;é, b;\r8;c;\r":                                  {},
	"sep=|\nid|name\n007|é, b\n8|c\n":                              {},
	"id\tname\n007\té, b\n8\tc\n":                                  {},
	"id, name\n007, \"é, b\"\n8, c\n":                              {},
	utf16Table:                                                     {},

	"id;name\n007;\xe9, b\n8;c\n":           {Encoding: "latin-1"},
	"Title\n\nname;x;id\né, b;;007\nc;;8\n": {SkipLines: 2, Columns: []string{"ID", "name"}},
	"x;id;name\n;007;é, b\n;8;c\n":          {Columns: []string{"id..name"}},

	`{"id":"007", "name":"\u00e9, b"}` + "\n\n" + `{"id":8,"name":"c"}`: {},
	`{"id":"007","name":"é, b"}` + "\n\uFEFF" + `{"id":8,"name":"c"}`:   {},
}

func TestSpellings(t *testing.T) {
	for text, o := range spellings {
		if got, err := cells(text, o); got != "id|name|007|é, b|8|c" {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"a,b\n\"x\r\ny\", z \n":                               "a|b|x\ny| z ",
		`{"b":null}` + "\n" + `{"b":[1, {"x":"}"}],"a":true}`: `b|a|||[1,{"x":"}"}]|true`,
		`{"b":1,"a":2}` + "\n" + `{"a":3,"b":4}`:              "a|b|2|1|3|4",
		`{ "\u0061" : -1.50E+3 , "b\\" : "\ud800\u0041\"" }`:  "a|b\\|-1.50E+3|\uFFFDA\"",
	} {
		if got, err := cells(text, Options{}); got != want {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestMessages(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		text, want string
		is         error
	}{
		{"", "is empty", nil},
		{"1,2\n3,4\n", "line 1", ErrNumericHeader},
		{"a,b\n\"1\n2\",2\n3\n", "line 4: line 1 has 2 cells, but this row has 1", nil},
		{"a,b\n1,2\n3,4,5\n", "line 3: .*this row has 3", nil},
		{"a,b\n1,2\na,b\n", "line 3: the header is repeated", nil},
		{"a,b\n1,\"2\n3,4\n", "line 2: a quote", nil},
		{"a,b\n1,\xe9\n", "line 2: ", ErrEncoding},
		{"a\x00,\x00", "binary", ErrEncoding},
		{"PK\x03\x04", "zip archive", nil},
		{`[{"a":1}]`, "JSON array", nil},
		{`{"a":1,"a":2}`, "repeated", nil},
		{`{"a":1}` + "\n[1]", "line 2: want one JSON object", nil},
		{"a\n\"" + strings.Repeat("x\n", maxRow), "line 2: .*16 MiB", nil},
		{
			strings.Repeat(`{"a":1}`+"\n", sampleSize/4) + `{"b":1}`,
			`"b" is not in the first objects`, ErrUnlistedMember,
		},
	} {
		_, err := cells(c.text, Options{})
		if err == nil || !regexp.MustCompile(c.want).MatchString(err.Error()) {
			t.Errorf("%.40q: got %v, want %s", c.text, err, c.want)
		}
		if c.is != nil && !errors.Is(err, c.is) {
			t.Errorf("%.40q: got %v, want %v", c.text, err, c.is)
		}
	}
}

func TestTitles(t *testing.T) {
	for text, want := range map[string]StartError{
		"Report,\n,\nid,name\n1,a\n": {SkipLines: 2},
		"9,3\n1,2,3\n4,5,6\n":        {SkipLines: 1, NoHeader: true},
	} {
		_, err := cells(text, Options{})
		got, ok := errors.AsType[StartError](err)
		want.error = got.error
		if !ok || got != want || !strings.Contains(err.Error(), "line 1: this row looks like a title") {
			t.Errorf("%q: got %#v, %v", text, got, err)
		}
	}
}

func numbers(text string, o Options, skipMissing bool) (*Numbers, error) {
	r, err := NewReader(strings.NewReader(text), "t", o)
	if err != nil {
		return nil, err
	}
	columns, err := r.Columns([]string{"x"})
	if err != nil {
		return nil, err
	}
	return r.Numbers(columns, skipMissing)
}

func TestNumbers(t *testing.T) {
	for _, c := range []struct{ cells, mark, want string }{
		{"1 -2 +3 3750.00 1e3 0e99", "", "[1 -2 3 3750 1000 0] 0 false"},
		{"1.5 \u22122.25 .5 1.234 1,234.5 5e-1", "", "[1500 -2250 500 1234 1234500 500] 3 false"},
		{"1,5 1.234 1.234,5 1\u00a0234,5 1'000", "", "[15 12340 12345 12345 10000] 1 false"},
		{"1,234 1,234,567", "", "[1234 1234567] 0 false"},
		{"1,234", "comma", "[1234] 3 false"},
		{"1,234", "point", "[1234] 0 false"},
		{"9223372036854775807 -9223372036854775807", "", "[9223372036854775807 -9223372036854775807] 0 false"},
		{"123456.5 0.00012345678901234567", "", "[1234565000000000000 1234567890] 13 true"},
		{"1e-400 1", "", "[0 1000000000000000000] 18 true"},
		{"1,234", "", "may mark decimals or thousands"},
		{"1.234", "", "may mark decimals or thousands"},
		{"1,5 1.5", "", "needs a decimal comma"},
		{"1,5", "point", "not a number with the decimal mark"},
		{"1 NA", "", `line 3: row 2 has no value in column "X"`},
		{"1 12kg", "", `line 3: "12kg" in row 2, column "X", is not a number`},
		{"1,23,4", "", "not a number"},
		{"1.2.3", "", "not a number"},
		{"Inf", "", "not a number"},
		{"9223372036854775808", "", "too large"},
		{"1e19", "", "too large"},
	} {
		n, err := numbers("k;X\nk;"+strings.ReplaceAll(c.cells, " ", "\nk;"), Options{Decimal: c.mark}, false)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(n.Columns[0].Values, n.Columns[0].Scale, n.Columns[0].Rounded)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.cells, got, c.want)
		}
	}
	n, err := numbers("x,y\n1.250,NA\n\nNA,1\n-0.35,\n", Options{}, true)
	if err != nil || fmt.Sprint(*n) != "{[{x 2 [125 -35] -35 125 false}] [] [] [2 5] [1]}" {
		t.Fatalf("got %v, %v", n, err)
	}
	if c := &n.Columns[0]; !c.Rescale(1) || fmt.Sprint(*c) != "{x 1 [13 -4] -4 13 true}" {
		t.Errorf("rescaled to %v", c)
	}
	if _, err := numbers("x\n1\nNA\n", Options{}, false); !errors.Is(err, ErrMissing) {
		t.Errorf("a missing value gave %v", err)
	}
	_, err = numbers("k,x\na,1\nb,2\nTotal,3\n", Options{}, false)
	if err == nil || !strings.Contains(err.Error(), "line 4: the last row is the total") {
		t.Errorf("a totals row gave %v", err)
	}
}

func FuzzTable(f *testing.F) {
	for text := range spellings {
		f.Add(text, false)
	}
	f.Fuzz(func(t *testing.T, text string, noHeader bool) {
		r, err := NewReader(strings.NewReader(text), "t", Options{NoHeader: noHeader})
		if err != nil {
			return
		}
		for {
			row, err := r.Next()
			if err != nil {
				return
			}
			if len(row) != len(r.Names) {
				t.Fatalf("%d cells under %d names", len(row), len(r.Names))
			}
		}
	})
}

func FuzzNumber(f *testing.F) {
	for _, s := range []string{"-1.5e3", "1,234.5", "0.12345678901234567890123", "12"} {
		f.Add(s)
	}
	plain := regexp.MustCompile(`^-?\d+(\.\d+)?(e-?\d\d?)?$`)
	f.Fuzz(func(t *testing.T, cell string) {
		n, err := numbers("k,x\nk,\""+cell+"\"", Options{}, false)
		if err != nil || !plain.MatchString(cell) {
			return
		}
		c := n.Columns[0]
		off, _ := new(big.Rat).SetString(cell)
		off.Mul(off, big.NewRat(powers[c.Scale], 1))
		off.Sub(off, big.NewRat(c.Values[0], 1))
		off.Abs(off)
		if off.Sign() != 0 && !c.Rounded || off.Cmp(big.NewRat(1, 1)) >= 0 {
			t.Errorf("%q read as %+v", cell, c)
		}
	})
}

func BenchmarkMillionRows(b *testing.B) {
	text := bytes.NewBufferString("id,x\n")
	for i := range 1_000_000 {
		fmt.Fprintf(text, "%d,%d.%02d\n", i, i%977, i%100)
	}
	for s := text.String(); b.Loop(); {
		if _, err := numbers(s, Options{}, false); err != nil {
			b.Fatal(err)
		}
	}
}
