package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/argos/argos/internal/data/dataset"
	"github.com/argos/argos/pir/internal/choice"
)

// A schemeFlag is the value of --scheme, or "" without it.
type schemeFlag string

const auto schemeFlag = "auto"

func (f *schemeFlag) Type() string   { return "scheme" }
func (f *schemeFlag) String() string { return string(*f) }

func (f *schemeFlag) Set(text string) error {
	if text != string(auto) && text != dataset.Scan.String() && text != dataset.Fold.String() {
		return errors.New("want auto, scan or fold")
	}
	*f = schemeFlag(text)
	return nil
}

// A decision is the scheme of one build, and what led to it.
type decision struct {
	flag     schemeFlag
	previous dataset.Header // zero without --previous
	data     choice.Data
	scheme   dataset.Scheme
}

// decide keeps the previous version's scheme under auto, since no delta leads from one to the other.
func decide(flag schemeFlag, previous dataset.Header, data choice.Data) decision {
	d := decision{flag: flag, previous: previous, data: data}
	switch {
	case flag == auto && d.hasPrevious():
		d.scheme = previous.Scheme
	case flag == auto:
		d.scheme = data.Best()
	case string(flag) == dataset.Scan.String():
		d.scheme = dataset.Scan
	}
	return d
}

func (d decision) hasPrevious() bool { return d.previous.Kind != 0 }

func (d decision) report(w io.Writer) {
	if d.flag != "" {
		fmt.Fprintf(w, "Scheme: %v%s.%s\n", d.scheme, d.reason(), d.traffic(d.scheme))
	}
	if d.hasPrevious() && d.previous.Scheme != d.scheme {
		fmt.Fprintf(w, "note: the previous version uses the scheme %[1]v, and a delta needs --scheme %[1]v\n",
			d.previous.Scheme)
		return
	}
	if d.flag != schemeFlag(dataset.Fold.String()) && d.scheme == dataset.Fold && d.data.Best() == dataset.Scan {
		fmt.Fprintf(w, "note: --scheme scan would be faster and take less memory, for clients that know it.%s\n",
			d.traffic(dataset.Scan))
	}
}

func (d decision) reason() string {
	switch {
	case d.flag != auto:
		return ""
	case d.hasPrevious():
		return ", as in the previous version"
	}
	return ", picked for the size and shape of the data"
}

// traffic returns a sentence, or nothing if the scheme cannot serve the data.
func (d decision) traffic(scheme dataset.Scheme) string {
	t, err := d.data.Traffic(scheme)
	if err != nil {
		return ""
	}
	text := " A lookup will move about " + humanize.Bytes(t.Lookup)
	if t.Keys > 0 {
		text += ", after " + humanize.Bytes(t.Keys) + " of keys from each client"
	}
	return text + "."
}
