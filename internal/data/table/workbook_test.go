package table

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"
)

func zipped(parts map[string]string, empty ...zip.FileHeader) string {
	var packed strings.Builder // which cannot fail
	w := zip.NewWriter(&packed)
	for name, content := range parts {
		part, _ := w.CreateHeader(&zip.FileHeader{Name: name})
		_, _ = io.WriteString(part, content)
	}
	for _, header := range empty {
		_, _ = w.CreateRaw(&header)
	}
	_ = w.Close()
	return packed.String()
}

// parts is a workbook of one sheet. Its styles 1 to 5 are a date, a percentage, a
// time of day, a duration and a number of days.
func parts(rows string, replaced map[string]string) map[string]string {
	all := map[string]string{
		"_rels/.rels": `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` +
			`<Relationship Type="` + excelize.SourceRelationshipOfficeDocument + `" Target="xl/workbook.xml"/>` +
			`</Relationships>`,
		linksPart: `<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">` +
			`<Relationship Id="a" Target="worksheets/sheet1.xml"/></Relationships>`,
		workbookPart:           workbookXML(""),
		"xl/sharedStrings.xml": root("sst", `<si><r><t>0</t></r><r><t>07</t></r></si>`),
		"xl/styles.xml": root("styleSheet", `<numFmts><numFmt numFmtId="164" formatCode="[h]:mm"/>`+
			`<numFmt numFmtId="165" formatCode="[Red]0 &quot;days&quot;"/></numFmts><cellXfs><xf/><xf numFmtId="14"/>`+
			`<xf numFmtId="9"/><xf numFmtId="20"/><xf numFmtId="164"/><xf numFmtId="165"/></cellXfs>`),
		"xl/worksheets/sheet1.xml": root("worksheet",
			`<sheetData><row><c t="inlineStr"><is><t>x</t></is></c></row>`+rows+`</sheetData>`),
	}
	maps.Copy(all, replaced)
	return all
}

func root(name, content string) string {
	return fmt.Sprintf(`<%s xmlns="%s" xmlns:r="%s">%s</%[1]s>`,
		name, excelize.NameSpaceSpreadSheet.Value, excelize.SourceRelationship.Value, content)
}

func workbookXML(settings string) string {
	return root("workbook", settings+`<sheets><sheet name="S" sheetId="1" r:id="a"/></sheets>`)
}

func TestCellsAreReadAsStored(t *testing.T) {
	for cell, want := range map[string]string{
		`<c t="s"><v>0</v></c>`:                  "007",
		`<c><v>1.1000000000000001</v></c>`:       "1.1",
		`<c><v>4.47700900123E+11</v></c>`:        "447700900123",
		`<c><v>9007199254740993</v></c>`:         "9007199254740993",
		`<c s="2"><v>0.125</v></c>`:              "0.125",
		`<c s="5"><v>3.5</v></c>`:                "3.5",
		`<c s="1"><v>45323</v></c>`:              "2024-02-01",
		`<c s="1"><v>1</v></c>`:                  "1900-01-01",
		`<c s="1"><v>45323.520833333328</v></c>`: "2024-02-01 12:30:00",
		`<c s="3"><v>0.75</v></c>`:               "18:00:00",
		`<c s="4"><v>1.5</v></c>`:                "36:00:00",
		`<c t="b"><v>1</v></c>`:                  "TRUE",
		`<c><f>1+1</f><v>2</v></c>`:              "2",
		`<c t="str" s="1"><f>A</f><v>1</v></c>`:  "1",
		`<c t="e"><f>1/0</f><v>#DIV/0!</v></c>`:  "#DIV/0!",
	} {
		if got, err := cells(zipped(parts("<row>"+cell+"</row>", nil)), Options{}); got != "x|"+want {
			t.Errorf("%s gave %q, %v", cell, got, err)
		}
	}

	mac := map[string]string{workbookPart: workbookXML(`<workbookPr date1904="1"/>`)}
	if got, err := cells(zipped(parts(`<row><c s="1"><v>1</v></c></row>`, mac)), Options{}); got != "x|1904-01-02" {
		t.Errorf("a date from 1904 gave %q, %v", got, err)
	}
}

func TestFormatsTellDatesFromNumbers(t *testing.T) {
	for code, want := range map[string]cellKind{
		"#,##0.00 usd":        numberCell,
		"general":             numberCell,
		`[$-409]mmm\ d, yyyy`: dateCell,
		"mmmm":                dateCell,
		"mm:ss.000":           clockCell,
	} {
		if got := kindOfFormat(code); got != want {
			t.Errorf("%s is of kind %d, want %d", code, got, want)
		}
	}
}

func TestAStoredNumberHasOneReading(t *testing.T) {
	book := zipped(parts(`<row><c><v>1.234</v></c></row><row r="4"><c><v>7</v></c></row>`, nil))
	for _, mark := range []string{"", "point", "comma"} {
		n, _, err := read(book, "x", Options{Decimal: mark})
		if err != nil || fmt.Sprint(n.Columns[0].Values, n.Columns[0].Scale, n.Skipped) != "[1234 7000] 3 [1]" {
			t.Errorf("with the mark %q got %v, %v", mark, n, err)
		}
	}
}

func TestStoredNumbersDoNotSettleTypedOnes(t *testing.T) {
	for _, typed := range []string{"1,500", "1.500"} {
		rows := `<row><c><v>2.5</v></c></row><row><c t="str"><v>` + typed + `</v></c></row>`
		if _, _, err := read(zipped(parts(rows, nil)), "x", Options{}); !errors.Is(err, ErrAmbiguousMark) {
			t.Errorf("%s gave %v", typed, err)
		}
	}
}

func TestPlaceholdersGetANote(t *testing.T) {
	stale := map[string]string{workbookPart: workbookXML(`<calcPr fullCalcOnLoad="1"/>`)}
	_, notes, err := read(zipped(parts(`<row><c><f>1+1</f><v>0</v></c></row>`, stale)), "x", Options{})
	if err != nil || !strings.Contains(notes, "recalculated") {
		t.Errorf("got %q, %v", notes, err)
	}
}

func TestSheetsAndTitles(t *testing.T) {
	f := excelize.NewFile()
	save := func(errs ...error) string {
		buffer, err := f.WriteToBuffer()
		if err := errors.Join(append(errs, err)...); err != nil {
			t.Fatal(err)
		}
		return buffer.String()
	}
	_, err := f.NewSheet("Staff")
	book := save(err,
		f.SetCellStr("Staff", "B2", "Report"),
		f.SetSheetRow("Staff", "B4", &[]string{"name", "hired"}),
		f.SetCellStr("Staff", "B5", "Ann"),
		f.SetCellValue("Staff", "C5", time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC)))

	_, err = cells(book, Options{})
	if start, ok := errors.AsType[StartError](err); !ok || start.SkipLines != 3 {
		t.Errorf("a title gave %v", err)
	}

	twoSheets := save(f.SetCellStr("Sheet1", "A1", "Notes"))
	for sheet, book := range map[string]string{"": gzipped(book), "staff": twoSheets, "2": twoSheets} {
		if got, err := cells(book, Options{Sheet: sheet, SkipLines: 3}); got != "name|hired|Ann|2024-02-01" {
			t.Errorf("the sheet %q gave %q, %v", sheet, got, err)
		}
	}
	for _, sheet := range []string{"", "3"} {
		_, err = cells(twoSheets, Options{Sheet: sheet})
		wantError(t, err, `there are "Sheet1", "Staff"`)
	}
	if _, err := cells("a\n1\n", Options{Sheet: "1"}); !errors.Is(err, ErrNotWorkbook) {
		t.Errorf("a sheet of a CSV file gave %v", err)
	}
}

func TestBadWorkbooksAreRefused(t *testing.T) {
	t.Parallel()
	const row = `<row><c><v>12345</v></c></row>`
	whole := zipped(parts(row, nil))
	longString := map[string]string{
		"xl/sharedStrings.xml": root("sst", "<si><t>"+strings.Repeat("a", 1<<20)+"</t></si>"),
	}
	for _, c := range []struct{ book, want string }{
		{whole[:len(whole)/2], "cut short"},
		{strings.Replace(whole, "12345", "12346", 1), "checksum"},
		{zipped(parts(row+`<row><c><v>1</c></row>`+row, nil)), "damaged"},
		{zipped(parts(row+`<row r="2"/>`, nil)), "out of place"},
		{zipped(parts(`<row><c t="s"><v>1</v></c></row>`, nil)), "text is lost"},
		{zipped(parts(`<row><c><f>1+1</f><v/></c></row>`, nil)), "the formula in A2 has no saved value"},
		{zipped(parts(strings.Repeat("<a>", 99)+strings.Repeat("</a>", 99), nil)), "nested too deeply"},
		{zipped(parts(`<row r="9000"><c r="XFD9000"><v>1</v></c></row>`, nil)), "spans more than"},
		{zipped(parts(row, nil), zip.FileHeader{Name: "a", UncompressedSize64: 1 << 30}), "too large"},
		{zipped(parts(row, map[string]string{"a": strings.Repeat("<", maxTags)})), "too large"},
		{zipped(parts(strings.Repeat(`<row><c t="s"><v>0</v></c></row>`, 513), longString)), "too large"},
	} {
		_, err := NewReader(strings.NewReader(c.book), "t", Options{})
		wantError(t, err, c.want)
	}
}

func FuzzSheet(f *testing.F) {
	f.Add(`<row r="3"><c r="B3" s="1"><v>45323</v></c><c t="s"><f>1</f><v>0</v></c></row>`)
	f.Fuzz(func(t *testing.T, rows string) {
		r, err := NewReader(strings.NewReader(zipped(parts(rows, nil))), "t", Options{})
		for err == nil {
			var row []string
			if row, err = r.Next(); err == nil && len(row) != len(r.Names) {
				t.Fatalf("%d cells under %d names", len(row), len(r.Names))
			}
		}
	})
}
