package table

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	maxWorkbook = 512 << 20 // bytes of the file, of its parts unpacked, and of a sheet's text
	maxTags     = 8 << 20   // XML tags outside the sheets, which excelize holds in memory

	workbookPart = "xl/workbook.xml"
	linksPart    = "xl/_rels/workbook.xml.rels"
	stringsPart  = "xl/sharedstrings.xml"
)

var (
	errZip           = errors.New("it is a zip archive, not an .xlsx workbook: unpack it first")
	errLargeWorkbook = errors.New("the workbook is too large once unpacked: save the table as CSV")
)

func damaged(cause error) error { return fmt.Errorf("the workbook is damaged: %w", cause) }

// A workbook is an .xlsx file whose parts are whole and within the limits.
type workbook struct {
	archive       *zip.Reader
	file          *excelize.File
	stringLengths []int // of the strings that cells share
}

// openWorkbook reads the sheet that the options choose.
func (t *Text) openWorkbook(src io.Reader) error {
	data, err := io.ReadAll(io.LimitReader(src, maxWorkbook+1))
	if err != nil {
		return err
	}
	t.sheet, err = readWorkbook(data, t.options)
	if err != nil {
		return t.Errorf(0, "%w", err)
	}
	if t.sheet.mayBeStale {
		t.Warnf(0, "the workbook asks to be recalculated, so its formulas' saved values may be placeholders; "+
			"to be sure, open it in a spreadsheet and save it")
	}
	return nil
}

func readWorkbook(data []byte, o Options) (*sheet, error) {
	archive, err := openArchive(data)
	if err != nil {
		return nil, err
	}
	// With equal limits excelize writes none of the user's data to temporary files.
	limits := excelize.Options{UnzipSizeLimit: maxWorkbook, UnzipXMLSizeLimit: maxWorkbook}
	file, err := excelize.OpenReader(bytes.NewReader(data), limits)
	if err != nil {
		return nil, damaged(err)
	}
	defer file.Close()

	w := &workbook{archive: archive, file: file}
	if err := w.measureStrings(); err != nil {
		return nil, err
	}
	name, err := w.chooseSheet(o.Sheet)
	if err != nil {
		return nil, err
	}
	return w.readSheet(name, o)
}

// openArchive checks the sizes and checksums of all the parts.
func openArchive(data []byte) (*zip.Reader, error) {
	if len(data) > maxWorkbook {
		return nil, errLargeWorkbook
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errors.New("it is a workbook or a zip archive that is damaged or cut short")
	}
	if findPart(archive, workbookPart) == nil {
		return nil, errZip
	}

	var size uint64
	for _, part := range archive.File {
		size += min(part.UncompressedSize64, maxWorkbook+1) // package zip holds each part to this
		if size > maxWorkbook {
			return nil, errLargeWorkbook
		}
	}
	var tags tagCounter
	for _, part := range archive.File {
		sink := io.Writer(&tags)
		if strings.HasPrefix(part.Name, "xl/worksheets/") {
			sink = io.Discard
		}
		if err := copyPart(sink, part); err != nil {
			return nil, damaged(err)
		}
		if tags > maxTags {
			return nil, errLargeWorkbook
		}
	}
	return archive, nil
}

type tagCounter int

func (c *tagCounter) Write(p []byte) (int, error) {
	*c += tagCounter(bytes.Count(p, []byte("<")))
	return len(p), nil
}

// findPart returns the last part of that name, as excelize does, or nil.
func findPart(archive *zip.Reader, name string) *zip.File {
	for _, part := range slices.Backward(archive.File) {
		if strings.EqualFold(strings.ReplaceAll(part.Name, `\`, "/"), name) {
			return part
		}
	}
	return nil
}

func copyPart(sink io.Writer, part *zip.File) error {
	content, err := part.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(sink, io.LimitReader(content, maxWorkbook+1))
	return err
}

// walk passes a part's tokens to visit, each with the name of the innermost
// element that is open. An element's own tags are inside it.
func (w *workbook) walk(name string, visit func(element string, token xml.Token) error) error {
	const maxDepth = 64
	part := findPart(w.archive, name)
	if part == nil {
		return damaged(fmt.Errorf("it lacks %.80q", name))
	}
	content, err := part.Open()
	if err != nil {
		return damaged(err)
	}
	defer content.Close()

	open := []string{""}
	for decoder := xml.NewDecoder(content); len(open) <= maxDepth; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return damaged(err)
		}
		if start, ok := token.(xml.StartElement); ok {
			open = append(open, start.Name.Local)
		}
		if err := visit(open[len(open)-1], token); err != nil {
			return err
		}
		if _, ok := token.(xml.EndElement); ok {
			open = open[:len(open)-1]
		}
	}
	return damaged(errors.New("its XML is nested too deeply"))
}

func attribute(start xml.StartElement, name string) string {
	for _, a := range start.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func (w *workbook) measureStrings() error {
	if findPart(w.archive, stringsPart) == nil {
		return nil
	}
	length := 0
	return w.walk(stringsPart, func(element string, token xml.Token) error {
		switch token := token.(type) {
		case xml.CharData:
			length += len(token)
		case xml.EndElement:
			if element == "si" {
				w.stringLengths = append(w.stringLengths, length)
				length = 0
			}
		}
		return nil
	})
}

// sheetPart returns the name of the part that holds a sheet.
func (w *workbook) sheetPart(sheet string) (string, error) {
	var id, target string
	for _, s := range w.file.WorkBook.Sheets.Sheet {
		if s.Name == sheet {
			id = s.ID
		}
	}
	err := w.walk(linksPart, func(_ string, token xml.Token) error {
		if start, ok := token.(xml.StartElement); ok && attribute(start, "Id") == id {
			target = attribute(start, "Target")
		}
		return nil
	})
	if absolute, ok := strings.CutPrefix(target, "/"); ok {
		return absolute, err
	}
	return path.Join("xl", target), err
}

func (w *workbook) chooseSheet(chosen string) (string, error) {
	const maxSheets = 1024
	names := w.file.GetSheetList()
	if len(names) > maxSheets {
		return "", fmt.Errorf("the workbook has %d sheets; the limit is %d", len(names), maxSheets)
	}
	if chosen == "" {
		return w.onlySheet(names)
	}
	same := func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), strings.TrimSpace(chosen)) }
	if i := slices.IndexFunc(names, same); i >= 0 {
		return names[i], nil
	}
	if n, err := strconv.Atoi(chosen); err == nil && 1 <= n && n <= len(names) {
		return names[n-1], nil
	}
	return "", fmt.Errorf("%w: none is named %q; there are %s", ErrWhichSheet, chosen, list(names))
}

// onlySheet returns the one sheet that is visible and has values.
func (w *workbook) onlySheet(names []string) (string, error) {
	var found []string
	for _, name := range names {
		if visible, _ := w.file.GetSheetVisible(name); !visible {
			continue
		}
		hasValues, err := w.hasValues(name)
		if err != nil {
			return "", err
		}
		if hasValues {
			found = append(found, name)
		}
	}
	switch len(found) {
	case 0:
		return "", errors.New("every visible sheet is empty")
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%w: there are %s", ErrWhichSheet, list(found))
}

func (w *workbook) hasValues(sheet string) (bool, error) {
	part, err := w.sheetPart(sheet)
	if err != nil {
		return false, err
	}
	errFound := errors.New("found")
	err = w.walk(part, func(element string, _ xml.Token) error {
		if element == "v" || element == "is" || element == "f" {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}
