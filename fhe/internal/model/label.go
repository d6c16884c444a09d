package model

import (
	"encoding/json"
	"math"
	"strconv"
	"unicode/utf8"
)

// A LabelType is the type that a model gives its classes.
type LabelType uint8

const (
	Number LabelType = 1 + iota
	Text
	Boolean
)

// A Label names a class. The Text of a number or a Boolean is as JSON writes it.
type Label struct {
	Type LabelType
	Text string
}

// IntegerLabel returns the label n.
func IntegerLabel(n int64) Label { return Label{Type: Number, Text: strconv.FormatInt(n, 10)} }

func (l Label) String() string { return l.Text }

// MarshalJSON keeps the label's type.
func (l Label) MarshalJSON() ([]byte, error) {
	if l.Type == Text {
		return json.Marshal(l.Text)
	}
	return []byte(l.Text), nil
}

func (l Label) valid() bool {
	switch l.Type {
	case Text:
		return len(l.Text) <= MaxName && utf8.ValidString(l.Text)
	case Boolean:
		return l.Text == "false" || l.Text == "true"
	case Number:
		if n, err := strconv.ParseInt(l.Text, 10, 64); err == nil {
			return l == IntegerLabel(n)
		}
		x, err := strconv.ParseFloat(l.Text, 64)
		return err == nil && finite(x) && l.Text == strconv.FormatFloat(x, 'g', -1, 64)
	}
	return false
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }
