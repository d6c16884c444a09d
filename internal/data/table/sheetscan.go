package table

import (
	"encoding/xml"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// excelize streams a sheet's values, but not their types, and it takes damaged XML
// for the end of the sheet. So a sheet is first scanned for both, and for its size.

const maxCells = 1 << 25 // in the rectangle from A1 to the last value

var errManyCells = fmt.Errorf("the sheet spans more than %d cells: save the table as CSV", maxCells)

// A sheetScan gathers the kind of each cell that has a value.
type sheetScan struct {
	w      *workbook
	styles map[string]cellKind

	kinds      [][]cellKind // by row and column, from 0
	width      int
	textSize   int
	hasFormula bool

	row, column int // of the current cell, from 1
	cell        scannedCell
}

type scannedCell struct {
	storage, style   string // the attributes t and s
	value            string
	formula, hasText bool
}

func (w *workbook) scan(sheet string) (*sheetScan, error) {
	part, err := w.sheetPart(sheet)
	if err != nil {
		return nil, err
	}
	s := &sheetScan{w: w, styles: make(map[string]cellKind)}
	return s, w.walk(part, s.visit)
}

func (s *sheetScan) visit(element string, token xml.Token) error {
	switch token := token.(type) {
	case xml.StartElement:
		return s.start(token)
	case xml.CharData:
		if element == "v" {
			s.cell.value = strings.TrimSpace(string(token))
		}
	case xml.EndElement:
		if element == "c" {
			return s.endCell()
		}
	}
	return nil
}

func (s *sheetScan) start(element xml.StartElement) error {
	switch element.Name.Local {
	case "row":
		return s.startRow(attribute(element, "r"))
	case "c":
		s.cell = scannedCell{storage: attribute(element, "t"), style: attribute(element, "s")}
		return s.startCell(attribute(element, "r"))
	case "f":
		s.cell.formula = true
	case "is":
		s.cell.hasText = true
	case "v":
		s.cell.hasText = s.cell.storage == "str" // a formula's text may be empty
	}
	return nil
}

func (s *sheetScan) startRow(number string) error {
	row := s.row + 1
	if number != "" {
		row, _ = strconv.Atoi(number) // a bad one is 0
	}
	if row <= s.row || row > excelize.TotalRows {
		return damaged(fmt.Errorf("the row after row %d is out of place", s.row))
	}
	s.row, s.column = row, 0
	return nil
}

func (s *sheetScan) startCell(name string) error {
	column := s.column + 1
	if name != "" {
		column, _, _ = excelize.CellNameToCoordinates(name) // a bad one is below 1
	}
	if s.row == 0 || column <= s.column || column > excelize.MaxColumns {
		return damaged(fmt.Errorf("a cell of row %d is out of place", s.row))
	}
	s.column = column
	return nil
}

func (s *sheetScan) endCell() error {
	if s.cell.value == "" && !s.cell.hasText {
		if s.cell.formula {
			name, _ := excelize.CoordinatesToCellName(s.column, s.row)
			return fmt.Errorf("the formula in %s has no saved value: open the workbook in a spreadsheet and save it",
				name)
		}
		return nil
	}
	s.hasFormula = s.hasFormula || s.cell.formula
	s.width = max(s.width, s.column)
	if s.row > maxCells/s.width {
		return errManyCells
	}
	kind, err := s.kind()
	if err != nil {
		return err
	}

	s.kinds = padded(s.kinds, s.row)
	row := padded(s.kinds[s.row-1], s.column)
	row[s.column-1] = kind
	s.kinds[s.row-1] = row
	return nil
}

func padded[S ~[]E, E cellKind | []cellKind | string | marks](list S, length int) S {
	return append(list, make(S, max(length-len(list), 0))...)
}

func (s *sheetScan) kind() (cellKind, error) {
	switch s.cell.storage {
	case "", "n":
		return s.numberKind()
	case "b":
		return booleanCell, nil
	case "s":
		return textCell, s.countSharedString()
	}
	return textCell, nil
}

// countSharedString keeps a long string in many cells from filling the memory.
func (s *sheetScan) countSharedString() error {
	i, err := strconv.Atoi(s.cell.value)
	if err != nil || i < 0 || i >= len(s.w.stringLengths) {
		return damaged(errors.New("a cell's text is lost"))
	}
	s.textSize += s.w.stringLengths[i]
	if s.textSize > maxWorkbook {
		return errLargeWorkbook
	}
	return nil
}

func (s *sheetScan) numberKind() (cellKind, error) {
	name := s.cell.style
	if name == "" {
		return numberCell, nil
	}
	if kind, ok := s.styles[name]; ok {
		return kind, nil
	}
	index, err := strconv.Atoi(name)
	if err != nil {
		return 0, damaged(err)
	}
	kind, err := s.w.kindOfStyle(index)
	s.styles[name] = kind
	return kind, err
}
