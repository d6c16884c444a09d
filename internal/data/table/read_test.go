package table

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

// read returns the columns that a list such as "x,text:team,date:hired" names, and the notes.
func read(text, names string, o Options) (n *Numbers, notes string, err error) {
	o.Warn = func(message string) { notes += message }
	r, err := NewReader(strings.NewReader(text), "t", o)
	if err != nil {
		return nil, "", err
	}
	var choice Choice
	lists := map[string]*[]int{"": &choice.Numbers, "text:": &choice.Texts, "date:": &choice.Dates}
	for name := range strings.SplitSeq(names, ",") {
		cut := strings.IndexByte(name, ':') + 1
		column, err := r.Column(name[cut:])
		if err != nil {
			return nil, "", err
		}
		list := lists[name[:cut]]
		*list = append(*list, column)
	}
	n, err = r.Read(choice, true)
	return n, notes, err
}

func TestOneMarkWhicheverColumnsAreUsed(t *testing.T) {
	const file = "x,y\n1.500,\"2,5\"\n2.250,\"3,75\"\n900,1\n"
	for _, c := range []struct{ text, names, want string }{
		{file, "x", "[1500 2250 900] 0"},
		{file, "x,y", "[1500 2250 900] 0"},
		{"x,y\n\"1,500\",2.5\n", "x", "[1500] 0"},
		{"x,note\n1.500,\"2,5\"\n7,words\n", "x", "[15 70] 1"},
		{"x;y;version\n1,5;1.500;1.2\n", "x", "[15] 1"},
		{"x;y;version\n1,5;1.500;1.2\n", "x,y", `the file holds both "1.2" and "1,5"`},
		{"x;y;version\n1,5;1.500;1.2\n", "version,y", `the file holds both "1.2" and "1,5"`},
		{`{"x":1.500,"y":"2,5"}`, "x", "[15] 1"},
	} {
		n, _, err := read(c.text, c.names, Options{})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(n.Columns[0].Values, n.Columns[0].Scale)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s of %q: got %s, want %s", c.names, c.text, got, c.want)
		}
	}
}

func TestAMarkFromAnUnusedColumnGetsANote(t *testing.T) {
	const file = "x,y\n1.500,\"1,2\"\n7,3\n"
	const want = `the point in "1.500" is read as marking thousands, since "1,2" on line 2`
	if _, notes, err := read(file, "x", Options{}); err != nil || !strings.Contains(notes, want) {
		t.Errorf("x alone: %q, %v", notes, err)
	}
	if _, notes, err := read(file, "x,y", Options{}); err != nil || notes != "" {
		t.Errorf("both columns: %q, %v", notes, err)
	}
}

func TestBareDelimitersKeepTheirPlace(t *testing.T) {
	n, _, err := read(",\nx,y\n1,1\n,\n\n3,2\n,\n,\n", "x,y", Options{})
	if err != nil || fmt.Sprint(n.Lines, n.Skipped) != "[3 6] [1]" {
		t.Fatalf("got %v, %v", n, err)
	}
}

func TestATotalGetsANote(t *testing.T) {
	for rows, line := range map[string]int{
		"a,10 b,20 ,30":                        4,
		"a,10 b,20 Gesamt,30":                  4,
		"合計,30 a,10 b,20":                      2,
		"a,10 Итого:,30 b,20":                  3,
		"a,10 b,20 Cyfanswm,30":                4,
		"ann,120 bob,345 cym,465":              4,
		"ann,10 bob,20 cat,30 dan,60":          5,
		"foo,10 bar,20 Cəmi,30":                4,
		"a,100 Jem,500 c,200 d,200":            3,
		"a,1 b,2 ,3":                           4,
		"a,-10.5 b,4 ,-6.5":                    4,
		"a,0.1 b,0.2 ,0.30000000000000004":     4,
		"a,1 b,2 Subtotal,3 c,4 d,7 Total,14.": 4,

		"a,1 b,2 c,3":             0,
		"a,-5 b,4 c,7 d,-2 e,4":   0,
		"a,5 b,5":                 0,
		"a,0 b,500 c,500":         0,
		"a,-1 b,0 c,1":            0,
		"Total,17 BP,20 Shell,30": 0,
	} {
		_, notes, err := read("n,x\n"+strings.ReplaceAll(rows, " ", "\n"), "x", Options{})
		noted := strings.Contains(notes, fmt.Sprintf("line %d: this row equals the total", line))
		if err != nil || line == 0 && notes != "" || line > 0 && !noted {
			t.Errorf("%s: got %q, %v; want line %d", rows, notes, err, line)
		}
	}

	_, notes, _ := read("n,x,y\na,10,1\nb,20,NA\nc,5,2\n,35,9\n", "x,y", Options{})
	if !strings.Contains(notes, "line 5") {
		t.Errorf("a total that includes a skipped row gave %q", notes)
	}
	if _, notes, _ := read("x,y\n1,10\n2,20\n3,40\n", "x,y", Options{}); notes != "" {
		t.Errorf("1, 2, 3 gave %q", notes)
	}
}

func TestQuotesInTSV(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb\n1\t\"\n2\t\"\n3\tc\n":            `a|b|1|"|2|"|3|c`,
		"a\tb\r\n\"\t\"\r\n\r\n\"\t2":           `a|b|"|"|"|2`,
		"a\tb\n5\" disk\t\"Al\" Y\n\"x\t2\n":    `a|b|5" disk|"Al" Y|"x|2`,
		"a\tb\n\"x\"\"y\"\t\"\n\nz\"\n2\t\"\"":  "a|b|x\"y|\n\nz|2|",
		"\"a\tb\"\tc\n\"1\t2\"\t3\n\"4\t5\"\t6": "a\tb|c|1\t2|3|4\t5|6",
	} {
		if got, err := cells(text, Options{}); got != want {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestTextAndDatesLoseTheSameRows(t *testing.T) {
	const file = "x,team,hired\n1, e\u0301 ,2020-01-02\nNA,b,2020-01-03\n3,c,\n4,NA,2020-01-05T01:00+02:00\n"
	n, _, err := read(file, "x,text:team,date:hired", Options{})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(n.Columns[0].Values, n.Texts[0].Values, n.Dates[0].Values, n.Skipped)
	if want := "[1 4] [\u00e9 NA] [2020-01-02 00:00:00 +0000 UTC 2020-01-04 23:00:00 +0000 UTC] [1 2]"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestDatesAreNeverGuessed(t *testing.T) {
	for _, c := range []struct{ cells, order, want string }{
		{"2024/2/1", "", "2024-02-01 00:00:00"},
		{"01-Feb-2024", "", "2024-02-01 00:00:00"},
		{"February 1, 2024 1:05 pm", "", "2024-02-01 13:05:00"},
		{"2024-02-01 10:00:00.5 UTC", "", "2024-02-01 10:00:00"},
		{"01/02/2024|13/02/2024", "", "2024-02-01 00:00:00"},
		{"01/02/2024|2/13/2024", "", "2024-01-02 00:00:00"},
		{"01.02.2024", "dmy", "2024-02-01 00:00:00"},
		{"02/02/2024", "", "2024-02-02 00:00:00"},
		{"02/02/2024|01/02/2024", "", `line 3: "01/02/2024" in column "d" may start with its day or its month`},
		{"13/02/2024|02/13/2024", "", `another order than "13/02/2024" on line 2`},
		{"13/02/2024", "mdy", "another order than was chosen"},
		{"13/02/24", "", "all four digits"},
		{"2015", "", "is not a date"},
		{"2023-02-29", "", "is not a date"},
		{"2024-02-01", "ymd", "must be dmy or mdy"},
	} {
		n, _, err := read("k;d\nk;"+strings.ReplaceAll(c.cells, "|", "\nk;"), "date:d", Options{DateOrder: c.order})
		got := fmt.Sprint(err)
		if err == nil {
			got = n.Dates[0].Values[0].Format(time.DateTime)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", c.cells, got, c.want)
		}
	}
}

func TestALoneByteOrderMarkIsABlankLine(t *testing.T) {
	for _, text := range []string{"{\"a\":1}\n\uFEFF\n{\"a\":2}", "a\n1\n\uFEFF\n\uFEFF2\n"} {
		if got, err := cells(text, Options{}); got != "a|1|2" {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestAnAwaitedColumnHidesNoError(t *testing.T) {
	t.Parallel()
	long := strings.Repeat(`{"a":"`+strings.Repeat("x", 1000)+`"}`+"\n", 1100)
	for end, want := range map[io.Reader]string{
		strings.NewReader("\xff\n"):            "line 1101: the text is not UTF-8",
		iotest.ErrReader(errors.New("unwell")): "unwell",
		strings.NewReader(""):                  `has no column "b"`,
	} {
		r, err := NewReader(io.MultiReader(strings.NewReader(long), end), "t", Options{Columns: []string{"b"}})
		for err == nil {
			_, err = r.Next()
		}
		if !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
