package table

import "errors"

// Faults and doubts that an option settles. Errors and warnings wrap them, with
// the place in the file.
var (
	// Options.Encoding
	ErrEncoding = errors.New("the text is not UTF-8")

	// Options.Sheet
	ErrWhichSheet  = errors.New("it is not clear which sheet to read")
	ErrNotWorkbook = errors.New("is not a workbook, so it has no sheets")

	// Options.SkipLines
	ErrSkipLines = errors.New("the number of lines to skip is out of range")

	// Options.Delimiter
	ErrBadDelimiter     = errors.New("the delimiter must be one character, or tab")
	ErrGuessedDelimiter = errors.New("cells are taken to be parted by")

	// Options.NoHeader and Options.Columns
	ErrNumericHeader  = errors.New("the header holds only numbers")
	ErrUnlistedMember = errors.New("is not in the first objects")

	// Options.Decimal
	ErrBadDecimal    = errors.New("the decimal mark must be point or comma")
	ErrAmbiguousMark = errors.New("may mark decimals or thousands")
	ErrGuessedPoint  = errors.New("is read as a decimal point")
	ErrBorrowedComma = errors.New("is read as marking thousands")
	ErrNativeComma   = errors.New("has a decimal comma, which numbers in JSON and workbooks do not")

	// Options.DateOrder
	ErrBadDateOrder   = errors.New("the order of dates must be dmy or mdy")
	ErrAmbiguousDate  = errors.New("may start with its day or its month")
	ErrOtherDateOrder = errors.New("has its day and month in another order than was chosen")

	// The [Choice] of how to read a column
	ErrNotNumber = errors.New("is not a number")
	ErrNotDate   = errors.New("is not a date such as 2027-03-01, with all four digits of its year")

	// The skipMissing of [Reader.Read]
	ErrMissing = errors.New("has no value")

	// A rule of package normalize
	ErrDecomposed = errors.New("the text is not in Unicode's composed form")
)

// ErrTotalRow is wrapped by the warning of a row that may count twice.
var ErrTotalRow = errors.New("this row equals the total")

// A StartError says that the table seems to start on a later line than it was
// read from.
type StartError struct {
	error
	// SkipLines is the number of lines above the likely start.
	SkipLines int
	// NoHeader says that the row there looks like data.
	NoHeader bool
	// CommasInValues says that the table may instead have one column, whose
	// values hold commas.
	CommasInValues bool
}

// A KeyColumnError says that nothing chooses the column of keys or items.
type KeyColumnError struct {
	// Name is the file's, and Listing is from [Reader.Listing].
	Name, Listing string
	// MayLackHeader says that the first row may be data, which needs no choice.
	MayLackHeader bool
}

func (e KeyColumnError) Error() string {
	return e.Name + ": it is not clear which column holds the keys or items"
}

// A RejectError reports an unusable key or item that could have been skipped.
type RejectError struct{ error }

func (e RejectError) Unwrap() error { return e.error }
