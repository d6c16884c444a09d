package items

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/argos/argos/internal/data/table"
)

const (
	hash  = "5baa61e4c9b93f3f0682250b6cf8331b7ee68fd8"
	cards = "BEGIN:VCARD\r\nVERSION:2.1\r\nFN;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:=5A=6F=\r\n=C3=AB\r\n" +
		"TEL;CELL:07700 900123\r\nPHOTO;ENCODING=BASE64:AAAA\r\n BBBB\r\n\r\nEND:VCARD\r\n" +
		"begin:vcard\nFN:Lee\\, Ann\nitem1.TEL;type=CELL;type=pref:07700\n  900124\n" +
		"TEL;VALUE=uri;TYPE=\"voice,a:b\":tel:+1-202-555-0143;ext=5\nEMAIL:Ann@example.com\nEND:VCARD"
	google = "Name,Phonetic First Name,Phone 1 - Label,Phone 1 - Value,Phone 2 - Value\n" +
		"Ann,an,Mobile,07700 900123 ::: 07700 900124,+1 202 555 0143\nBo,,,,\n"
)

var gb = Options{Rule: "phone", Region: "GB"}

var files = []struct {
	name, text string
	options    Options
	want       string // each item as line:key[label], or a part of the error
}{
	{
		"a.txt", "\uFEFF#!comment: x\r\n#1\r\n\r\n  \nb c \n", Options{},
		"2:#1[] 5:b c [] note: a.txt, line 5: the item starts or ends with a space",
	},
	{"a.txt", "", Options{}, ""},
	{"a.csv", "", Options{}, ""},
	{"a.txt", "a\ne\u0301\n", Options{}, "line 2: the text is not in Unicode's composed form"},
	{
		"a.csv", "a|b,c\nd|e,f\n", Options{Keys: []string{"a"}},
		"2:d[] note: a.csv, line 1: cells are taken to be parted by '|'",
	},
	{"a.txt", "a\n\xe9\n", Options{}, "line 2: the text is not UTF-8"},
	{"-", "a,b\nc,d\n", Options{}, ErrLooksLikeTable.Error()},
	{"a.txt", "password\n", Options{Rule: "hibp"}, "1:" + strings.ToUpper(hash) + "[]"},
	{"a.txt", hash + ":012\r\n", Options{Rule: "hibp", Format: "hibp"}, "1:" + strings.ToUpper(hash) + "[12]"},
	{"a.txt", hash + ":1\n", Options{}, ErrLooksLikeHIBP.Error()},
	{
		"a.txt", hash + ":1\n" + hash[8:] + ":1\n", Options{Rule: "hibp", Format: "hibp"},
		"line 2: the hash has 32 digits",
	},
	{
		"a.vcf", cards, Options{Rule: "phone", Region: "GB", Labels: []string{"name"}},
		"5:+447700900123[Zoë] 12:+447700900124[Lee, Ann] 14:+12025550143[Lee, Ann]",
	},
	{"-", cards, Options{Rule: "email"}, "15:ann@example.com[]"},
	{"a.vcf", cards[:len(cards)-10], gb, "line 10: the card has no END"},
	{"a.vcf", "BEGIN:VCARD\nTEL 07700\nEND:VCARD", gb, "line 2: want a vCard property"},
	{
		"a.csv", google, gb,
		"2:+447700900123[] 2:+447700900124[] 2:+12025550143[] note: a.csv, line 3: this row has no item",
	},
	{"a.csv", "phone;name\n4,41E+11;Ann\n", gb, `line 2: "4,41E+11" cannot be used: a spreadsheet`},
	{
		"a.txt", "121\n07700900123\n", Options{Rule: "phone", Region: "GB", SkipInvalid: true},
		"2:+447700900123[] note: a.txt, line 1: skipped",
	},
	{"a.csv", "email@example.com\nb@example.com\n", Options{Rule: "email"}, "which column"},
	{"a.csv", "a\nb\n", Options{Table: table.Options{NoHeader: true}}, "1:a[] 2:b[]"},
	{"-", "ID,Name\n 007 ,Ann\n", Options{Keys: []string{"id"}, Labels: []string{"name"}}, "2:007[Ann]"},
}

func describe(name, text string, o Options) string {
	var found, notes []string
	o.Table.Warn = func(message string) { notes = append(notes, "note: "+message) }
	r, err := NewReader(strings.NewReader(text), name, o)
	if err != nil {
		return "error: " + err.Error()
	}
	err = r.Read(func(item Item) error {
		found = append(found, fmt.Sprintf("%d:%s%v", item.Line, item.Key, item.Label))
		return nil
	})
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.Join(append(found, notes...), " ")
}

func TestFiles(t *testing.T) {
	for _, f := range files {
		got := describe(f.name, f.text, f.options)
		hasMessage := strings.Contains(got, "error: ") || strings.Contains(got, "note: ")
		partMatches := hasMessage && f.want != "" && strings.Contains(got, f.want)
		if got != f.want && !partMatches {
			t.Errorf("%q:\n got %s\nwant %s", f.text, got, f.want)
		}
	}
}

func TestErrorsAndWarningsAreTyped(t *testing.T) {
	if _, err := Read(strings.NewReader(hash+":1\n"), "-", Options{}); !errors.Is(err, ErrLooksLikeHIBP) {
		t.Errorf("a list of hashes gave %v", err)
	}

	_, err := Read(strings.NewReader("email@example.com\nb@example.com\n"), "a.csv", Options{Rule: "email"})
	if choice, ok := errors.AsType[table.KeyColumnError](err); !ok || !choice.MayLackHeader {
		t.Errorf("a table without a header gave %v", err)
	}

	var warning error
	o := table.Options{
		Warn: func(string) {},
		Advice: func(err error) string {
			warning = err
			return ""
		},
	}
	_, err = Read(strings.NewReader("a,b\nc,d\n"), "-", Options{Table: o})
	if err != nil || !errors.Is(warning, ErrLooksLikeTable) {
		t.Errorf("a table read as lines gave %v and the warning %v", err, warning)
	}
}

func TestDebianPasswords(t *testing.T) {
	f, err := os.Open("/usr/share/john/password.lst")
	if err != nil {
		t.Skip("Debian's john-data is not installed")
	}
	defer f.Close()
	if all, err := Read(f, "password.lst", Options{}); err != nil || len(all) != 3545 || all[0].Line != 14 {
		t.Fatalf("%d items, %v", len(all), err)
	}
}

func FuzzRead(f *testing.F) {
	for _, file := range files {
		f.Add(file.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, o := range []Options{
			{Format: Lines},
			{Format: HIBP, Rule: "hibp"},
			{Format: VCard, Rule: "email"},
			{Format: Table, Rule: "phone", Region: "GB"},
		} {
			all, _ := Read(strings.NewReader(text), "-", o)
			for _, item := range all {
				if item.Key == "" || item.Line < 1 {
					t.Errorf("%s gave %+v", o.Format, item)
				}
			}
		}
	})
}
