package syntax

import (
	"errors"
	"strings"
	"testing"
)

// bracketed writes e with every operator in brackets.
func bracketed(e *Expr) string {
	var args []string
	for _, a := range e.Args {
		args = append(args, bracketed(a))
	}
	switch {
	case e.Kind == Number || e.Kind == Text || e.Kind == Date:
		return e.String()
	case e.Kind == List:
		return "[" + strings.Join(args, ",") + "]"
	case e.Kind == Call:
		return e.Text + "(" + strings.Join(args, ",") + ")"
	case e.Kind == Operator && len(args) == 1:
		return "(" + e.Text + " " + args[0] + ")"
	case e.Kind == Operator:
		return "(" + args[0] + " " + e.Text + " " + args[1] + ")"
	}
	text := Quote(e.Text)
	if e.Table {
		text = "table." + text
	}
	if e.Last != "" {
		text += ".." + Quote(e.Last)
	}
	return text
}

var readings = map[string]string{
	"a+b^2":                                "(a + (b ^ 2))",
	"-a^2":                                 "(- (a ^ 2))",
	"2^3^2":                                "(2 ^ (3 ^ 2))",
	"2**-1*a":                              "((2 ^ (- 1)) * a)",
	"a-b-c":                                "((a - b) - c)",
	"a/b*c":                                "((a / b) * c)",
	"a*-b":                                 "(a * (- b))",
	"not a<1 and b>=2 || c!=.5e3":          "(((not (a < 1)) and (b >= 2)) or (c != .5e3))",
	"VAR(`Body Mass (g)`)":                 "var(`Body Mass (g)`)",
	"`a``b`+`and`+größe":                   "((`a``b` + `and`) + größe)",
	"dot(p0..p63, table.p0..table.`p 63`)": "dot(p0..p63,table.p0..`p 63`)",
	`a=='it''s' or a==“b” or a=="""&&"`:    `(((a == "it's") or (a == "b")) or (a == """&&"))`,
	"a>=2015-01-01-1":                      "(a >= (2015-01-01 - 1))",
	"2015/1/31<a":                          "(2015/1/31 < a)",
	"a<2015-01-01 10:30+01:00":             "(a < 2015-01-01 10:30+01:00)",
	"a>2015 - 01 - 01":                     "(a > ((2015 - 01) - 01))",
	"a*1/12/2000>5000-20-5":                "((((a * 1) / 12) / 2000) > ((5000 - 20) - 5))",
	"a*(0.05/12)>1.5/2000":                 "((a * (0.05 / 12)) > (1.5 / 2000))",
	"2015-0.5<2000-1/2":                    "((2015 - 0.5) < (2000 - (1 / 2)))",
	"a*(1/12/2000)+5000-10-20":             "((((a * ((1 / 12) / 2000)) + 5000) - 10) - 20)",
	"2*(a<9999-12-31)":                     "(2 * (a < 9999-12-31))",
	"a-1850-10-01":                         "(a - 1850-10-01)",
	"[a, 1]*count()":                       "([a,1] * count())",
}

func TestPrecedence(t *testing.T) {
	for text, want := range readings {
		e, err := Parse(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		if got := bracketed(e); got != want {
			t.Errorf("%s reads as %s, want %s", text, got, want)
		}
	}
}

func TestDefinitions(t *testing.T) {
	for text, want := range map[string]string{"y=a": "y", "`a=b` = 1": "a=b", " sum(a) ": "sum(a)", "a==b": "a==b"} {
		if name, _, err := Latest.ParseDefinition(text); name != want || err != nil {
			t.Errorf("%s is named %q (%v), want %q", text, name, err, want)
		}
	}
}

func TestErrorsPointAtThePlace(t *testing.T) {
	for marked, want := range map[string]string{
		"a+§":                                   "found the end",
		"a+§*b":                                 `found "*"`,
		"(a+b§":                                 `expected ")"`,
		"a§)":                                   "unexpected",
		"2§a":                                   "expected an operator",
		"body §mass":                            "backquotes",
		"Sepal§.Size":                           "backquotes",
		"é+§$":                                  "backquotes",
		"§`a":                                   "never closed",
		"a§=1":                                  "==",
		"count(a§='b')":                         "==",
		`a==§"b`:                                "never closed",
		"a>§01/02/2015":                         "looks like a date",
		"a>§31.12.2015":                         "looks like a date",
		"§1-2-2015<a":                           "looks like a date",
		"§01/02/2015":                           "looks like a date",
		"a>(§01/02/2015)":                       "looks like a date",
		"a>§01/02/15":                           "looks like a date",
		"a>§2015-01":                            "looks like a date",
		"a>§2015-02-30":                         "looks like a date",
		"a>§2015-13-01":                         "looks like a date",
		"1<a§<2":                                "do not chain",
		"[§]":                                   "empty",
		"f(a,§)":                                "expected a number",
		"a..§1":                                 "column's name",
		"§1e99999":                              "too many digits",
		strings.Repeat("(", maxNesting) + "§(a": "nests",
	} {
		_, err := Parse(strings.Replace(marked, "§", "", 1))
		at, ok := errors.AsType[*Error](err)
		if !ok || at.Offset != strings.Index(marked, "§") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", marked, err, want)
		}
	}
	_, err := Parse("é + \x1b")
	if want := "at position 5:\n  é + \\x1b\n      ^"; !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %q, want it to end in %q", err, want)
	}
}

func FuzzParse(f *testing.F) {
	for text := range readings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, e, err := Latest.ParseDefinition(text)
		if err != nil {
			_ = err.Error()
			return
		}
		written := bracketed(e)
		again, err := Parse(written)
		if err != nil && strings.Contains(err.Error(), "nests") {
			return // the added brackets went past the limit
		}
		if err != nil || bracketed(again) != written {
			t.Errorf("%q reads as %q, which does not read as itself (%v)", text, written, err)
		}
	})
}
