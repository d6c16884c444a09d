package safetext

import "testing"

func TestEscapes(t *testing.T) {
	for text, want := range map[string]string{
		"Zürich 東京 \\ \"":    "Zürich 東京 \\ \"",
		"\x1b[2J\r\n\u009b":  `\x1b[2J\r\n\u009b`,
		"a\u202eb\xff\ufffd": `a\u202eb\xff` + "\ufffd",
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Lines("a\n\tb\r"); got != "a\n\tb\\r" {
		t.Errorf("got %q", got)
	}
}

func TestAFormulaBecomesText(t *testing.T) {
	for _, cell := range []string{"=1+1", " =1", "\u00a0@SUM(1)", "-1+cmd|x", "+A1", "＝1"} {
		if Cell(cell) != "'"+cell || BareCell(`"`+cell+`"`) != `'"`+cell+`"` {
			t.Errorf("%q is not guarded", cell)
		}
	}
	for _, cell := range []string{"", "-", "-1.5e3", "+44 (0)20 7946-0018", "a=1", `"a"`} {
		if Cell(cell) != cell || BareCell(cell) != cell {
			t.Errorf("%q is changed", cell)
		}
	}
}
