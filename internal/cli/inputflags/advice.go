package inputflags

import (
	"errors"
	"fmt"
	"strings"

	"github.com/argos/argos/internal/data/importer"
	"github.com/argos/argos/internal/data/items"
	"github.com/argos/argos/internal/data/normalize"
	"github.com/argos/argos/internal/data/table"
	"github.com/argos/argos/internal/web/transport"
)

var fixedAdvice = []struct {
	cause  error
	advice string
}{
	{table.ErrEncoding, "name its encoding, as in --encoding windows-1252 or --encoding utf-16"},
	{table.ErrWhichSheet, "choose one with --sheet"},
	{table.ErrNotWorkbook, "leave --sheet out"},
	{table.ErrSkipLines, "check --skip-lines"},
	{table.ErrBadDelimiter, "check --delimiter"},
	{table.ErrGuessedDelimiter, "to choose, use --delimiter"},
	{table.ErrNumericHeader, "if it is data, use --no-header; if not, name the columns with --columns"},
	{table.ErrUnlistedMember, "list the members to use with --columns"},
	{table.ErrBadDecimal, "check --decimal"},
	{table.ErrAmbiguousMark, "use --decimal point or --decimal comma"},
	{table.ErrGuessedPoint, "if it marks thousands, use --decimal comma"},
	{table.ErrBorrowedComma, "if it marks decimals, use --decimal point"},
	{table.ErrNativeComma, "use --decimal comma if every number is written so"},
	{table.ErrBadDateOrder, "check --date-order"},
	{table.ErrOtherDateOrder, "check --date-order"},
	{table.ErrAmbiguousDate, "use --date-order dmy or --date-order mdy"},
	{table.ErrMissing, "--skip-missing leaves such rows out"},
	{table.ErrDecomposed, "--normalize lower, when the dataset is built, composes it"},

	{items.ErrTwoChoices, "use only one of --key and --columns"},
	{items.ErrNoProperty, "choose --key tel or --key email, or a dataset that normalises phone numbers or addresses"},
	{items.ErrLooksLikeTable, "if this is a table, name the column with --key"},
	{items.ErrTableHeader, "name the column with --key"},
	{items.ErrLooksLikeHIBP, "use --format hibp, or --format lines to take each line as it is"},
	{items.ErrNotHIBPDataset, "such a dataset is built with --format hibp"},

	{importer.ErrRecordSize, "check --record-size"},
	{importer.ErrPartialRecord, "check --record-size, and that the file is whole"},
	{importer.ErrInexact, "use --round"},
	{importer.ErrBadColumns, "rename columns in the file, or choose them with --columns"},
	{importer.ErrLongRow, "leave columns out with --columns, or check for a quote left open"},
	{importer.ErrBadDuplicates, "check --duplicates"},
	{importer.ErrLooksLikeNetworks, "argos dataset build pir --match ip finds addresses in networks"},
	{importer.ErrMatchHasRule, "leave out --normalize and --region"},
	{importer.ErrNotPlainList, "if it is a table, name the column with --key"},

	{normalize.ErrNoCountry, "or name its country with --region"},

	{transport.ErrCertificate, "for a private CA, give --ca"},
}

// Advice names the flag that settles an error or a warning in reading a user's
// file, or in trusting a server's certificate. It returns "" if it knows none.
func Advice(err error) string {
	var advice []string
	if next := causeAdvice(err); next != "" {
		advice = append(advice, next)
	}
	if _, ok := errors.AsType[table.RejectError](err); ok {
		advice = append(advice, "--skip-invalid goes on without it")
	}
	return strings.Join(advice, "; ")
}

func causeAdvice(err error) string {
	if start, ok := errors.AsType[table.StartError](err); ok {
		return startAdvice(start)
	}
	if key, ok := errors.AsType[table.KeyColumnError](err); ok {
		return keyAdvice(key)
	}
	if _, ok := errors.AsType[importer.DuplicateError](err); ok {
		return "choose --duplicates first, last or all"
	}
	for _, row := range fixedAdvice {
		if errors.Is(err, row.cause) {
			return row.advice
		}
	}
	return ""
}

func startAdvice(e table.StartError) string {
	advice := fmt.Sprintf("if the table starts there, use --skip-lines %d", e.SkipLines)
	if e.NoHeader {
		advice += " --no-header"
	}
	if e.CommasInValues {
		advice += "; if the commas belong to the values, use --delimiter ';'"
	}
	return advice
}

func keyAdvice(e table.KeyColumnError) string {
	advice := "name it with --key"
	if e.MayLackHeader {
		advice += ", or use --no-header if the first row is data"
	}
	return advice + "; " + e.Listing
}
