package model

import (
	"bytes"
	"math"

	"golang.org/x/crypto/cryptobyte"

	"github.com/argos/argos/internal/data/dataset"
)

// A Spec is the Details of a dataset's header. Integers are big-endian, numbers are
// IEEE 754 doubles, a text follows its uint8 length, and a list its uint16 count.
//
//	uint8   version, family, link
//	uint16  trees
//	number  the bound on the error
//	number  the noise's deviation
//	list    inputs: text, then a range or, for trees, a list of (number, uint8)
//	list    hidden layers: uint16 width, uint16 degree
//	list    scores: a range, which is two numbers
//	list    labels: uint8 type, text
const version = 1

// Header returns the header of a valid spec's dataset.
func (s *Spec) Header() dataset.Header {
	records := uint64(s.weightBytes()+recordSize-1) / recordSize
	return dataset.Header{
		Kind:     dataset.Model,
		Records:  records,
		Bytes:    records * recordSize,
		MaxValue: recordSize,
		Details:  s.marshal(),
	}
}

func (s *Spec) marshal() []byte {
	var b cryptobyte.Builder
	b.AddBytes([]byte{version, uint8(s.Family), uint8(s.Link)})
	b.AddUint16(uint16(s.Trees))
	addNumbers(&b, s.MaxError, s.Deviation)
	addList(&b, s.Inputs, s.addInput)
	addList(&b, s.Hidden, addShape)
	addList(&b, s.Scores, addRange)
	addList(&b, s.Labels, addLabel)
	return b.BytesOrPanic()
}

func (s *Spec) addInput(b *cryptobyte.Builder, input Input) {
	addText(b, input.Name)
	if s.Family == Trees {
		addList(b, input.Cuts, addCut)
	} else {
		addRange(b, input.Range)
	}
}

func addCut(b *cryptobyte.Builder, cut Cut) {
	addNumbers(b, cut.Threshold)
	var missing uint8
	if cut.Missing {
		missing = 1
	}
	b.AddUint8(missing)
}

func addShape(b *cryptobyte.Builder, shape Shape) {
	b.AddUint16(uint16(shape.Width))
	b.AddUint16(uint16(shape.Degree))
}

func addRange(b *cryptobyte.Builder, r Range) { addNumbers(b, r.Low, r.High) }

func addLabel(b *cryptobyte.Builder, label Label) {
	b.AddUint8(uint8(label.Type))
	addText(b, label.Text)
}

func addList[T Input | Cut | Shape | Range | Label](b *cryptobyte.Builder, list []T, add func(*cryptobyte.Builder, T)) {
	b.AddUint16(uint16(len(list)))
	for _, item := range list {
		add(b, item)
	}
}

func addText(b *cryptobyte.Builder, text string) {
	b.AddUint8(uint8(len(text)))
	b.AddBytes([]byte(text))
}

// addNumbers writes zero without a sign, so that each value has one encoding.
func addNumbers(b *cryptobyte.Builder, numbers ...float64) {
	for _, x := range numbers {
		if x == 0 {
			x = 0
		}
		b.AddUint64(math.Float64bits(x))
	}
}

// ParseSpec reads and validates the public part of a model's dataset.
func ParseSpec(h dataset.Header) (*Spec, error) {
	if h.Kind != dataset.Model {
		return nil, invalid("it is a %v dataset", h.Kind)
	}
	d := &decoder{data: h.Details}
	if found := d.uint8(); !d.failed && found != version {
		return nil, invalid("version %d of the format needs a newer Argos", found)
	}

	s := &Spec{Family: Family(d.uint8()), Link: Link(d.uint8()), Trees: d.uint16()}
	s.MaxError = d.number()
	s.Deviation = d.number()
	s.Inputs = readList(d, func() Input { return d.input(s.Family) })
	s.Hidden = readList(d, func() Shape { return Shape{Width: d.uint16(), Degree: d.uint16()} })
	s.Scores = readList(d, d.numberRange)
	s.Labels = readList(d, func() Label { return Label{Type: LabelType(d.uint8()), Text: d.text()} })
	if d.failed {
		return nil, invalid("its description is cut short, or has a number that is not finite")
	}
	if err := s.Validate(); err != nil {
		return nil, err
	}
	// This also finds bytes left over, and counts of records that do not suit the layers.
	if !bytes.Equal(s.Header().Marshal(), h.Marshal()) {
		return nil, invalid("its header is not in its canonical form")
	}
	return s, nil
}

// A decoder returns zeros once it has failed.
type decoder struct {
	data   cryptobyte.String
	failed bool
}

func (d *decoder) require(ok bool) { d.failed = d.failed || !ok }

func (d *decoder) uint8() (n uint8) {
	d.require(d.data.ReadUint8(&n))
	return n
}

func (d *decoder) uint16() int {
	var n uint16
	d.require(d.data.ReadUint16(&n))
	return int(n)
}

func (d *decoder) number() float64 {
	var bits uint64
	d.require(d.data.ReadUint64(&bits))
	x := math.Float64frombits(bits)
	d.require(finite(x) && (x != 0 || bits == 0))
	return x
}

func (d *decoder) text() string {
	var text cryptobyte.String
	d.require(d.data.ReadUint8LengthPrefixed(&text))
	return string(text)
}

func (d *decoder) numberRange() Range { return Range{Low: d.number(), High: d.number()} }

func (d *decoder) input(family Family) Input {
	if family != Trees {
		return Input{Name: d.text(), Range: d.numberRange()}
	}
	readCut := func() Cut { return Cut{Threshold: d.number(), Missing: d.uint8() == 1} }
	return Input{Name: d.text(), Cuts: readList(d, readCut)}
}

func readList[T Input | Cut | Shape | Range | Label](d *decoder, read func() T) []T {
	var list []T
	for count := d.uint16(); count > 0 && !d.failed; count-- {
		list = append(list, read())
	}
	return list
}
